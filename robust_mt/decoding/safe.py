"""Translation that loses nothing: sentence by sentence, with spans kept, and another try where it fails."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import regex

from robust_mt.decoding.engine import Engine, Translation
from robust_mt.decoding.glossary import Glossary
from robust_mt.decoding.segments import Plan, Segment, between_slots, in_halves, plan_line
from robust_mt.decoding.stand_ins import StandIns, lettered, numbered
from robust_mt.decoding.vocabulary import UNWRITABLE, Vocabulary, is_shouted
from robust_mt.text import errors
from robust_mt.text.case import capitalise, upper
from robust_mt.text.languages import is_unspaced_language
from robust_mt.text.scripts import is_unspaced, split_words

# Each way in which a translation can fail, and how much of the message that costs.
LOSSES = {
    "span": (100, "a protected span is missing"),
    "empty": (8, "the model wrote nothing, so the source stands in its place"),
    "loop": (6, "the model repeated itself, and was cut short"),
    "long": (5, "the translation is far longer than its source"),
    "untranslated": (7, "the output is still in the source's language"),
    "icu": (1, "the words inside an ICU plural or select are not translated"),
    "short": (3, "the translation is so short that something is missing"),
    "number": (2, "a number is missing or changed"),
    "character": (1, f"the model cannot write a character, shown as {UNWRITABLE}"),
}
LINES_NAMED = 20

# A stretch of this many words with no mark in it is several sentences, and is cut before the model sees it.
LONGEST_RUN_ON = 30
# Text with no marks is where models skip a clause, so from this many words on its length is held closer.
RUN_ON_WORDS, RUN_ON_SHORT = 12, 0.85
FEWEST_WORDS_TO_HALVE = 6

_clauses = regex.compile(r"\p{Terminal_Punctuation}").split
_ends_sentence = regex.compile(r"""[\p{Sentence_Terminal}…]["”“’'»«)\]」』 ]*$""").search
_has_final_mark = regex.compile(r"\p{P}$").search
_has_icu_choice = regex.compile(r"\{\s*+\w++\s*+,\s*+(?:plural|select|selectordinal)\s*+,").search
_STUTTER = regex.compile(r"(.{2,80}?)\1{2,}.*", regex.DOTALL)


def _cost(translation: Translation) -> int:
    return sum(LOSSES[reason][0] for reason in set(translation.lost))


def _words(text: str) -> int:
    return len(split_words(text)) // (4 if is_unspaced(text) else 2)


def _longest_clause(text: str) -> int:
    return max(map(_words, _clauses(text)))


class SafeDecoder:
    """Translates as an `Engine` does, and says for each text what is still lost."""

    def __init__(self, engine: Engine, glossary: Glossary | None = None, keep_capitals: bool = True) -> None:
        self.keep_capitals = keep_capitals
        self.engine, self.glossary, self.vocabulary = engine, glossary, Vocabulary(engine.codec)
        self.languages = engine.codec.source_lang, engine.codec.target_lang

    def translate(self, texts: Iterable[str], progress: str | None = None) -> list[Translation]:
        texts = list(texts)
        plans = {text: plan_line(text, self.vocabulary, self.glossary) for text in texts}
        results = dict(zip(plans, self._carry_out(list(plans.values()), progress), strict=True))
        for text in filter(_has_icu_choice, results):
            results[text] = results[text]._replace(lost=(*results[text].lost, "icu"))
        return [results[text] for text in texts]

    def _carry_out(self, plans: list[Plan], progress: str | None = None) -> list[Translation]:
        """All the plans' segments go to the model together, and so do all that need the same further try."""
        plans = [list(self._cut_to_size(plan)) for plan in plans]
        segments = list(dict.fromkeys(part for plan in plans for part in plan if isinstance(part, Segment)))
        best = dict(zip(segments, self._attempt(segments, lettered, progress), strict=True))

        def retry(
            way: Callable[[list[Segment]], list[Translation]], applies: Callable[[Segment], object]
        ) -> None:
            if failed := [each for each in segments if _cost(best[each]) > 1 and applies(each)]:
                for segment, result in zip(failed, way(failed), strict=True):
                    best[segment] = min(best[segment], result, key=_cost)

        retry(lambda failed: self._reworded(failed, best), lambda segment: True)
        retry(
            lambda failed: self._carry_out(list(map(in_halves, failed))),
            lambda segment: _words(segment.text) >= FEWEST_WORDS_TO_HALVE,
        )
        retry(
            lambda failed: self._carry_out(list(map(between_slots, failed))),
            lambda segment: segment.kept and {"span", "empty", "loop"} & set(best[segment].lost),
        )
        return [self._joined(plan, best) for plan in plans]

    def _cut_to_size(self, plan: Plan) -> Iterator[str | Segment]:
        for part in plan:
            if isinstance(part, Segment) and self._is_too_long(part):
                yield from self._cut_to_size(in_halves(part))
            else:
                yield part

    def _is_too_long(self, segment: Segment) -> bool:
        text = segment.text
        if len(text) > 4 * self.engine.room or _longest_clause(text) > LONGEST_RUN_ON:
            return True
        # No character takes more than four tokens, and no stand-in more than six.
        spare = self.engine.room - 6 * len(segment.kept)
        return len(text) > max(spare // 4, 8) and len(self.engine.codec.encode_source([text])[0]) > spare

    def _attempt(
        self, segments: list[Segment], names: Callable[[str], Iterator[str]], progress: str | None = None
    ) -> list[Translation]:
        vocabulary = self.vocabulary
        recased = (Segment(vocabulary.in_ordinary_case(s.text), s.kept) for s in segments)
        sent = [StandIns(segment, names(segment.text)) for segment in recased]
        sources = [vocabulary.readable(each.source) for each in sent]
        outputs = self.engine.translate(sources, progress, unknown=UNWRITABLE)
        return list(map(self._judged, segments, sent, outputs))

    def _reworded(self, segments: list[Segment], before: Mapping[Segment, Translation]) -> list[Translation]:
        """As a tidy sentence, with other stand-ins, and with stand-ins for the numbers that were lost."""
        reworded, leads = [], []
        for segment in segments:
            lost, tidy = before[segment].lost, segment
            if lost == ("number",):
                tidy = segment.keeping(errors.lost_numbers(segment.text, before[segment].text))
            stop = "." * (not _has_final_mark(tidy.text) and not is_unspaced(tidy.text))
            # As an item of a list, a sentence seldom gets an answer in its own language.
            leads.append("- " * ("untranslated" in lost))
            reworded.append(Segment(leads[-1] + capitalise(tidy.text, self.languages[0]) + stop, tidy.kept))
        results = zip(leads, self._attempt(reworded, numbered), strict=True)
        return [
            result._replace(text=result.text.lstrip("-– ")) if lead else result for lead, result in results
        ]

    def _judged(self, segment: Segment, sent: StandIns, translation: Translation) -> Translation:
        source, output = sent.source, self.vocabulary.mended(translation.text.strip())
        share = (
            RUN_ON_SHORT if _longest_clause(source) >= RUN_ON_WORDS and "." not in source else errors.SHORT
        )
        found = {
            "span": not sent.are_intact(output),
            "empty": not any(map(str.isalnum, output)),
            "loop": translation.hit_limit or errors.loops(source, output),
            "long": errors.runs_long(source, output, *self.languages),
            "untranslated": errors.is_untranslated(source, output, *self.languages),
            "short": errors.stops_short(source, output, *self.languages, share),
            "number": errors.lost_numbers(segment.text, output),
            "character": UNWRITABLE in output,
        }
        if found["empty"]:
            return Translation(segment.filled(), False, 1, ("empty",))
        if found["loop"]:
            output = _STUTTER.sub(r"\1", output, count=1).strip()
            found["span"], found["long"] = not sent.are_intact(output), False
        if found["span"] and not segment.kept:
            # It invented something that looks like a stand-in, which harms nothing.
            found["span"] = False
        if self.keep_capitals and is_shouted(segment.text):
            # SS would lose the difference between Maße and Masse.
            output = upper(output.replace("ß", "ẞ"), self.languages[1])
        lost = tuple(reason for reason, is_found in found.items() if is_found)
        return Translation(sent.restore(output), translation.hit_limit, 1, lost)

    def _joined(self, plan: Plan, best: Mapping[Segment, Translation]) -> Translation:
        """The translations with the source's spacing, as far as the target's script has spaces."""
        spaced_source, spaced_target = (not is_unspaced_language(code) for code in self.languages)
        results = [best[part] for part in plan if isinstance(part, Segment)]
        pieces: list[str] = []
        gap, left = "", len(results)
        for part in plan:
            if isinstance(part, str):
                gap += part
                continue
            if pieces and gap == " " and spaced_source and not spaced_target:
                gap = ""
            elif pieces and spaced_target and (not gap or (not spaced_source and not gap.isspace())):
                gap = f" {gap.strip()} " if gap else " "
            left -= 1
            pieces += [gap, _ending_as(part.text, best[part].text, is_last=not left)]
            gap = ""
        lost = tuple(dict.fromkeys(reason for result in results for reason in result.lost))
        hit_limit = any(result.hit_limit for result in results)
        return Translation("".join(pieces) + gap, hit_limit, sum(result.parts for result in results), lost)


def _ending_as(source: str, output: str, is_last: bool) -> str:
    """Inside a line, a translation ends a sentence just where its source does."""
    if is_last:
        return output
    if _ends_sentence(source) and not _ends_sentence(output):
        return output + ("。" if is_unspaced(output[-1:]) else ".")
    if source.endswith(",") and output.endswith("."):
        return output[:-1] + ","
    return output


def describe_losses(lost: Mapping[int, Sequence[str]]) -> list[str]:
    """A sentence for each kind of loss, from the reasons in `Translation.lost` by line number."""
    lines = defaultdict(list)
    for number, reasons in sorted(lost.items()):
        for reason in reasons:
            lines[reason].append(number)
    return [
        f"In {len(found):,} line{'s' * (len(found) > 1)}, {words}: "
        f"line {', '.join(map(str, found[:LINES_NAMED]))}{' and more' * (len(found) > LINES_NAMED)}."
        for reason, (_, words) in LOSSES.items()
        if (found := lines[reason])
    ]
