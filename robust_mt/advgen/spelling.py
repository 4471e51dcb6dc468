"""From changed tokens back to text.

Decoding them would lose every character that the vocabulary lacks or the tokenizer normalises, and not every
tokenizer has offsets. So the difference between the two decodings is carried over to the user's own text.
"""

from bisect import bisect_left
from difflib import SequenceMatcher

from robust_mt.models import Codec
from robust_mt.models.segmenters import vocabulary


def carry_over(before: str, after: str, text: str) -> str:
    """Make in `text` the edits that turn `before` into `after`. Characters that `before` lacks all stay."""
    blocks = SequenceMatcher(None, before, text, autojunk=False).get_matching_blocks()
    places = {a + k: b + k for a, b, size in blocks for k in range(size)}
    matched = list(places)
    characters, inserted = [*text, ""], [""] * (len(text) + 1)
    edits = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    for _, start, stop, first, last in (edit for edit in edits if edit[0] != "equal"):
        for index in places.keys() & range(start, stop):
            characters[places[index]] = ""
        following = bisect_left(matched, start)
        if start == 0 or start - 1 in places:
            place = places.get(start - 1, -1) + 1
        else:
            place = places[matched[following]] if following < len(matched) else len(text)
        inserted[place] += " ".join(after[first:last].splitlines())
    return "".join(new + old for new, old in zip(inserted, characters, strict=True))


class Speller:
    def __init__(self, codec: Codec) -> None:
        self.codec = codec
        self.tokens = {index: token for token, index in vocabulary(codec.tokenizer, "source").items()}
        if codec.source_unk_id is not None:
            # The letters of "<unk>" would be matched with letters of the text.
            self.tokens[codec.source_unk_id] = "\ufffc"

    def _decode(self, ids: list[int]) -> str:
        before, after = self.codec.source_specials
        tokens = [self.tokens[i] for i in ids[before : len(ids) - after]]
        return self.codec.tokenizer.convert_tokens_to_string(tokens)

    def __call__(self, text: str, ids: list[int], changed: list[int]) -> str:
        """`text`, whose source ids are `ids`, with the replacements in `changed`."""
        if ids == changed:
            return text
        spelled = carry_over(self._decode(ids), self._decode(changed), text)
        return spelled if spelled.strip() else text
