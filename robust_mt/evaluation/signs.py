"""Signs of failure that a score hides: loops, copies, lost text and characters that the model cannot read."""

from collections.abc import Sequence
from statistics import fmean

from robust_mt.decoding.engine import Translation
from robust_mt.evaluation.conditions import Condition
from robust_mt.models import Codec
from robust_mt.text.faults import copies, loops


def unknown_rate(encoded: list[list[int]], frame: tuple[int, int], unk_id: int | None) -> float:
    """The share of `<unk>` among the tokens of the user's own text."""
    tokens = [token for ids in encoded for token in ids[frame[0] : len(ids) - frame[1]]]
    return sum(token == unk_id for token in tokens) / max(len(tokens), 1)


def target_unknown_rate(codec: Codec, references: list[list[str]]) -> float | None:
    if not references:
        return None
    return unknown_rate(codec.encode_target(references[0]), codec.target_frame, codec.target_unk_id)


def failure_signs(
    codec: Codec, condition: Condition, translations: Sequence[Translation]
) -> dict[str, float]:
    sources, outputs = condition.sources, [translation.text for translation in translations]
    references = condition.test.references[0] if condition.test.references else [""] * len(sources)
    expected_length = sum(map(len, references)) or sum(map(len, condition.test.sources))
    rows = zip(sources, outputs, references, strict=True)
    return {
        "length_ratio": sum(map(len, outputs)) / expected_length,
        "repetition_rate": fmean(map(loops, sources, outputs)),
        # A name or an address is rightly copied, and then the reference copies it too.
        "copy_rate": fmean(
            copies(source, output) and not copies(source, ref) for source, output, ref in rows
        ),
        "empty_rate": fmean(not output.strip() for output in outputs),
        "source_unk_rate": unknown_rate(
            codec.encode_source(sources), codec.source_frame, codec.source_unk_id
        ),
        "hit_limit": sum(translation.hit_limit for translation in translations),
        "split": sum(translation.parts > 1 for translation in translations),
    }
