"""Text to ids and back, for one model and one direction."""

import copy
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import torch
from transformers import ByT5Tokenizer, PreTrainedConfig, PreTrainedTokenizerBase

from robust_mt.errors import RobustMTError
from robust_mt.models.direction import MADLAD_TAG, MARIAN_TAG, Direction, choose_direction
from robust_mt.models.segmenters import SIDES, Side, build_segmenters, vocabulary
from robust_mt.text.languages import base_language


class Codec:
    """A tokenizer with its prefix and language tags. It holds no model, so it pickles cheaply."""

    def __init__(
        self,
        tokenizer: PreTrainedTokenizerBase,
        config: PreTrainedConfig,
        direction: Direction,
        decoder_start_id: int | None,
    ) -> None:
        self.tokenizer = tokenizer
        self.direction = direction
        self.config = config
        self._others: dict[str, Codec] = {}
        self.source_lang = base_language(direction.source_lang)
        self.target_lang = base_language(direction.target_lang)
        self.source_prefix = direction.source_prefix
        self.pad_id: int = tokenizer.pad_token_id
        self.max_length = _max_length(config, tokenizer)

        vocabularies = {side: vocabulary(tokenizer, side) for side in SIDES}
        controls = _control_tokens(tokenizer, vocabularies["source"])
        self.source_unk_id = vocabularies["source"].get(tokenizer.unk_token)
        self.target_unk_id = vocabularies["target"].get(tokenizer.unk_token)
        self._segmenters = build_segmenters(tokenizer, controls)
        self._sizes = _embedding_rows(config)
        self._reserved = {
            side: set(range(self._sizes[side])) - {i for token, i in ids.items() if token not in controls}
            for side, ids in vocabularies.items()
        }

        self._special_ids = {side: _special_ids(tokenizer, side) for side in SIDES}
        prefix = self.source_prefix if isinstance(tokenizer, ByT5Tokenizer) else self.source_prefix.rstrip()
        self._special_ids["source"][0].extend(tokenizer(prefix, add_special_tokens=False).input_ids)
        before, after = self._special_ids["target"]
        self.source_specials = len(self._special_ids["source"][0]), len(self._special_ids["source"][1])
        self.target_specials = len(before), len(after)
        self.forced_bos_id = before[0] if before else None
        # mBART starts from the last label: the end token, or in mBART-25 the language.
        start = after[-1] if config.model_type == "mbart" else decoder_start_id
        if start is None or self.pad_id is None:
            raise RobustMTError("This model needs a `decoder_start_token_id`, and its tokenizer a pad token.")
        self.decoder_start_id: int = start
        for side, ids in vocabularies.items():
            self._require_rows(side, ids, controls)

    def _require_rows(self, side: Side, ids: dict[str, int], controls: set[str]) -> None:
        """Control tokens that are never written, such as another language's, can do without."""
        written = {*chain(*self._special_ids[side]), self.pad_id, ids.get(self.tokenizer.unk_token)}
        beyond = [t for t, i in ids.items() if i >= self._sizes[side] and (t not in controls or i in written)]
        if beyond:
            raise RobustMTError(
                f"The tokenizer has {len(beyond):,} tokens, such as {min(beyond)!r}, beyond the model's "
                f"{self._sizes[side]:,} embeddings. Use the model's own tokenizer, or call "
                "`model.resize_token_embeddings(len(tokenizer))` and save the model again."
            )

    def towards(self, target_lang: str | None) -> "Codec":
        """The codec for another target language, or for None this one."""
        if target_lang is None or target_lang == self.direction.target_lang:
            return self
        if target_lang not in self._others:
            # A tokenizer with language tokens holds its direction.
            tokenizer = copy.deepcopy(self.tokenizer) if self.target_specials != (0, 1) else self.tokenizer
            direction = choose_direction(self.config, tokenizer, self.direction.source_lang, target_lang)
            self._others[target_lang] = Codec(tokenizer, self.config, direction, self.decoder_start_id)
        return self._others[target_lang]

    def encode_source(self, texts: Iterable[str]) -> list[list[int]]:
        """Ids with the prefix, tags and end token. Nothing is cut, and text never becomes a control token."""
        return self._encode(texts, "source")

    def encode_target(self, texts: Iterable[str]) -> list[list[int]]:
        """Labels, with the language tag and end token."""
        return self._encode(texts, "target")

    def _encode(self, texts: Iterable[str], side: Side) -> list[list[int]]:
        before, after = self._special_ids[side]
        return [before + ids + after for ids in self._segmenters[side](list(texts))]

    def decode(self, rows: Iterable[Sequence[int]], unknown: str = "") -> list[str]:
        """Target ids to text, without padding, tags and other control tokens. `<unk>` becomes `unknown`."""
        reserved = self._reserved["target"] - ({self.target_unk_id} if unknown else set())
        kept = ([i for i in map(int, row) if i >= 0 and i not in reserved] for row in rows)
        texts = [self.tokenizer.decode(ids) for ids in kept]
        return [text.replace(str(self.tokenizer.unk_token), unknown) for text in texts] if unknown else texts

    def decoder_input(self, labels: list[int]) -> list[int]:
        """What the decoder reads when it is to write `labels`: the same prefix as `generate` gives it."""
        # In mBART-25 the start is the target language, and a batch may hold several.
        start = labels[-1] if self.target_specials[1] > 1 and labels else self.decoder_start_id
        return [start, *labels][:-1]

    def vocab_size(self, side: Side) -> int:
        """Rows of this side's embedding, which can outnumber the tokenizer's tokens."""
        return self._sizes[side]

    def reserved_ids(self, side: Side) -> set[int]:
        """Ids that are no text: special tokens, tags, sentinels and rows with no token."""
        return set(self._reserved[side])

    def pad(
        self, rows: Sequence[Sequence[int]], value: int | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Ids padded on the right with `value` or the pad token, and a mask of 1 at the real ones."""
        lengths = np.array([len(row) for row in rows], dtype=np.int64)
        mask = np.arange(lengths.max(initial=0)) < lengths[:, None]
        ids = np.full(mask.shape, self.pad_id if value is None else value, dtype=np.int64)
        ids[mask] = [i for row in rows for i in row]
        return torch.from_numpy(ids), torch.from_numpy(mask).long()


def _control_tokens(tokenizer: PreTrainedTokenizerBase, tokens: dict[str, int]) -> set[str]:
    return {
        *tokenizer.all_special_tokens,
        *(token.content for token in tokenizer.added_tokens_decoder.values() if token.special),
        *getattr(tokenizer, "lang_token_to_id", ()),
        *filter(MARIAN_TAG.fullmatch, tokens),
        *filter(MADLAD_TAG.fullmatch, tokens),
        *(token for token in tokens if "<extra_id_" in token),
    }


def _special_ids(tokenizer: PreTrainedTokenizerBase, side: Side) -> tuple[list[int], list[int]]:
    """The ids that the tokenizer puts before and after a text."""
    probe = {"text" if side == "source" else "text_target": "a"}
    whole, body = tokenizer(**probe).input_ids, tokenizer(**probe, add_special_tokens=False).input_ids
    start = next(i for i in range(len(whole)) if whole[i : i + len(body)] == body)
    return whole[:start], whole[start + len(body) :]


def _embedding_rows(config: PreTrainedConfig) -> dict[Side, int]:
    if hasattr(config, "encoder") and hasattr(config, "decoder"):
        return {"source": config.encoder.vocab_size, "target": config.decoder.vocab_size}
    shared = getattr(config, "share_encoder_decoder_embeddings", True)
    return {"source": config.vocab_size, "target": config.vocab_size if shared else config.decoder_vocab_size}


def _max_length(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> int:
    """The size of the position table or, for relative positions, the length used in pretraining."""
    usual = 1024 if isinstance(tokenizer, ByT5Tokenizer) else 512
    stated = getattr(config, "max_position_embeddings", None) or getattr(config, "n_positions", None)
    return stated or usual
