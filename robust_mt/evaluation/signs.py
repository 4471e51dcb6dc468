"""Signs of failure that a score hides: loops, copies, lost text and characters that the model cannot read."""

from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from robust_mt.evaluation.conditions import Condition
from robust_mt.evaluation.labels import Entry
from robust_mt.text.errors import copies, loops

if TYPE_CHECKING:
    from robust_mt.decoding.engine import Translation
    from robust_mt.models import Codec

NO_MODEL = dict.fromkeys(["source_unk_rate", "target_unk_rate", "hit_limit", "split", "lost"])


def text_signs(condition: Condition, outputs: Sequence[str]) -> Entry:
    sources = condition.sources
    references = condition.test.references[0] if condition.test.references else [""] * len(sources)
    expected_length = sum(map(len, references)) or sum(map(len, condition.test.sources))
    rows = zip(sources, outputs, references, strict=True)
    return {
        "sentences": len(sources),
        "changed_rate": condition.clean and fmean(map(str.__ne__, sources, condition.clean.sources)),
        "length_ratio": sum(map(len, outputs)) / expected_length,
        "repetition_rate": fmean(map(loops, sources, outputs)),
        # A name or an address is rightly copied, and then the reference copies it too.
        "copy_rate": fmean(
            copies(source, output) and not copies(source, ref) for source, output, ref in rows
        ),
        "empty_rate": fmean(not output.strip() for output in outputs),
    }


def unknown_rate(encoded: list[list[int]], specials: tuple[int, int], unk_id: int | None) -> float | None:
    """The share of `<unk>` among the tokens of the user's own text."""
    tokens = [token for ids in encoded for token in ids[specials[0] : len(ids) - specials[1]]]
    return sum(token == unk_id for token in tokens) / len(tokens) if tokens else None


def model_signs(codec: "Codec", condition: Condition, translations: Sequence["Translation"]) -> Entry:
    """The keys of `NO_MODEL`."""
    test = condition.test
    sources = codec.encode_source(condition.sources)
    targets = codec.encode_target(test.references[0]) if test.references else []
    lost: dict[str, list[int]] = {}
    for number, translation in zip(test.line_numbers, translations, strict=True):
        for reason in translation.lost:
            lost.setdefault(reason, []).append(number)
    return {
        "source_unk_rate": unknown_rate(sources, codec.source_specials, codec.source_unk_id),
        "target_unk_rate": unknown_rate(targets, codec.target_specials, codec.target_unk_id),
        "hit_limit": sum(translation.hit_limit for translation in translations),
        "split": sum(translation.parts > 1 for translation in translations),
        "lost": lost,
    }
