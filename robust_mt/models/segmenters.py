"""Batches of text to ids, as the tokenizer would cut them, except that text never becomes a control token.

A tokenizer reads a literal `</s>`, `de_DE` or `>>fra<<` as a command, even with `split_special_tokens`, and
the Python ones spend most of their time looking for such tokens. These go straight to the subword model.
"""

import copy
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from tokenizers import Regex, pre_tokenizers
from transformers import ByT5Tokenizer, M2M100Tokenizer, MarianTokenizer, PreTrainedTokenizerBase

Side = Literal["source", "target"]
SIDES: tuple[Side, Side] = ("source", "target")
Segmenter = Callable[[list[str]], list[list[int]]]


def vocabulary(tokenizer: PreTrainedTokenizerBase, side: Side) -> dict[str, int]:
    if side == "target" and getattr(tokenizer, "separate_vocabs", False):
        return tokenizer.target_encoder
    return {**tokenizer.get_vocab(), **getattr(tokenizer, "lang_token_to_id", {})}


def build_segmenters(tokenizer: PreTrainedTokenizerBase, controls: set[str]) -> dict[Side, Segmenter]:
    if isinstance(tokenizer, MarianTokenizer):
        models = zip(SIDES, (tokenizer.spm_source, tokenizer.spm_target), strict=True)
        return {side: SentencePieces(tokenizer, model, side, controls) for side, model in models}
    if isinstance(tokenizer, M2M100Tokenizer):
        both: Segmenter = SentencePieces(tokenizer, tokenizer.sp_model, "source", controls)
    elif isinstance(tokenizer, ByT5Tokenizer):
        both = partial(_bytes, tokenizer.convert_tokens_to_ids("\0"))
    else:
        both = Backend(tokenizer, controls) if tokenizer.is_fast else partial(_stock, tokenizer)
    return dict.fromkeys(SIDES, both)


class Backend:
    """A private copy of a `tokenizers` pipeline, which cuts each control token after its first character."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, controls: set[str]) -> None:
        self.backend = copy.deepcopy(tokenizer.backend_tokenizer)
        self.backend.no_padding()
        self.backend.no_truncation()
        tails = defaultdict(list)
        for token in sorted(controls):
            tails[re.escape(token[0])].append(re.escape(token[1:]))
        pattern = "|".join(f"{head}(?={'|'.join(rest)})" for head, rest in tails.items())
        steps = [self.backend.pre_tokenizer, pre_tokenizers.Split(Regex(pattern), "merged_with_previous")]
        self.backend.pre_tokenizer = pre_tokenizers.Sequence([step for step in steps if step is not None])

    def __call__(self, texts: list[str]) -> list[list[int]]:
        # Set here, because pickling forgets it.
        self.backend.encode_special_tokens = True
        return [row.ids for row in self.backend.encode_batch_fast(texts, add_special_tokens=False)]


class SentencePieces:
    """A SentencePiece model whose pieces are numbered by a separate vocabulary."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, spm: Any, side: Side, controls: set[str]) -> None:
        ids = vocabulary(tokenizer, side)
        self.model, self.unk_id = spm, ids[tokenizer.unk_token]
        self.ids = {piece: i for piece, i in ids.items() if piece not in controls}
        added = sorted(self.ids.keys() & tokenizer.get_added_vocab().keys(), key=len, reverse=True)
        self.added_words = re.compile(f"({'|'.join(map(re.escape, added))})") if added else None

    def __call__(self, texts: list[str]) -> list[list[int]]:
        return [[self.ids.get(piece, self.unk_id) for piece in self._pieces(text)] for text in texts]

    def _pieces(self, text: str) -> list[str]:
        pieces: list[str] = []
        for index, part in enumerate(self.added_words.split(text) if self.added_words else [text]):
            pieces += [part] if index % 2 else self.model.encode(part, out_type=str)
        return pieces


def _bytes(first_id: int, texts: list[str]) -> list[list[int]]:
    return [[first_id + byte for byte in text.encode()] for text in texts]


def _stock(tokenizer: PreTrainedTokenizerBase, texts: list[str]) -> list[list[int]]:
    pieces = (tokenizer.tokenize(text, split_special_tokens=True) for text in texts)
    return list(map(tokenizer.convert_tokens_to_ids, pieces))
