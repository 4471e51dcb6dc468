"""Translating many texts: each distinct one once, sorted by length, in batches of a token budget."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import groupby
from typing import Any, NamedTuple

import torch
from tqdm.auto import tqdm

from robust_mt import speedups
from robust_mt.data.batching import cut_batches
from robust_mt.errors import RobustMTError, unknown
from robust_mt.models import Codec, Translator
from robust_mt.models.inference import inference
from robust_mt.models.precision import AUTOCAST_TYPES, choose_precision
from robust_mt.speedups.search import end_tokens, search
from robust_mt.text.sentences import join_parts, split_text

MAX_BEAMS = 32
MOST_REMEMBERED = 200_000
BYTES_A_TOKEN = 2**19
# Settings whose logits processors keep something for each row, so that no row may leave the batch.
ROW_BOUND_SETTINGS = {"encoder_repetition_penalty": 1, "encoder_no_repeat_ngram_size": 0, "guidance_scale": 1}


class Translation(NamedTuple):
    text: str
    hit_limit: bool  # the output, or a part of it, was stopped by the length limit
    parts: int  # more than one where the source was translated in parts
    lost: tuple[str, ...] = ()  # what the safe decoder could not mend: keys of `safe.LOSSES`


def output_limit(codec: Codec, source_length: int) -> int:
    """The most tokens to generate: twice the source and 16 more, rounded up to 24, 32, 48, 64, 96...

    Rounding lets the sentences of a beam search share one limit.
    """
    # Some scripts take three bytes a letter.
    needed = (4 if type(codec.tokenizer).__name__ == "ByT5Tokenizer" else 2) * source_length + 16
    power = 1 << (needed - 1).bit_length()
    return min(power * 3 // 4 if power * 3 // 4 >= needed else power, codec.max_length - 1)


def batch_tokens(device: torch.device) -> int:
    """Source tokens for a batch. A GPU waits for its host at each step, so it gets as many as should fit."""
    if device.type != "cuda":
        return 6144
    free = torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device)
    fitting = (free - torch.cuda.memory_allocated(device)) // BYTES_A_TOKEN
    # A power of two, so that a small change in free memory does not change the batches and their rounding.
    return 1 << max(8, min(fitting.bit_length() - 1, 17))


class Engine:
    """Stock generation with Transformers, on the device that the model is on.

    It remembers what it has decoded, so make a new one when the weights change.
    """

    name = "transformers"
    precisions: Sequence[str] = tuple(AUTOCAST_TYPES)

    def __init__(self, translator: Translator, num_beams: int = 1, precision: str | None = None) -> None:
        self.translator, self.generation = translator, translator.model.generation_config
        self._set_up(translator.codec, translator.model.device, num_beams, precision)

    def _set_up(self, codec: Codec, device: torch.device, num_beams: int, precision: str | None) -> None:
        self.check(num_beams, precision)
        self.codec, self.device, self.num_beams = codec, device, num_beams
        self.precision = precision or self.default_precision()
        self.max_tokens = batch_tokens(device)
        # A source fills at most half of the model's length, so that its translation fits too.
        self.room = (codec.max_length + sum(codec.source_specials)) // 2
        self.decoded: dict[tuple[int, ...], list[int]] = {}

    def towards(self, codec: Codec) -> "Engine":
        """The same weights for another target language."""
        other = copy(self)
        other.codec, other.decoded = codec, {}
        return other

    @classmethod
    def check(cls, num_beams: int, precision: str | None) -> None:
        if not 1 <= num_beams <= MAX_BEAMS:
            raise RobustMTError(f"The number of beams must be from 1 to {MAX_BEAMS}, not {num_beams}.")
        if precision is not None and precision not in cls.precisions:
            raise unknown(f"precision for the {cls.name} engine", precision, cls.precisions)

    @staticmethod
    def check_model(translator: Translator) -> None:
        """Refuse a model that this engine cannot run. Transformers runs them all."""

    def default_precision(self) -> str:
        model = self.translator.model
        return "fp32" if model.device.type == "cpu" else choose_precision(model, model.device)

    def translate(
        self, texts: Iterable[str], progress: str | None = None, unknown: str = ""
    ) -> list[Translation]:
        """Translate in order, one line of output for each text.

        `progress` labels a bar on a terminal, and `unknown` is what to write for the token `<unk>`.
        """
        texts = list(texts)
        parts = self.encode([text for text in dict.fromkeys(texts) if text.strip()])
        sources = list({source for split in parts.values() for source in split})
        self._decode(sources, progress)
        outputs = [self.decoded[source] for source in sources]
        done = {
            source: Translation(
                " ".join(text.splitlines()), len(ids) >= output_limit(self.codec, len(source)), 1
            )
            for source, ids, text in zip(sources, outputs, self.codec.decode(outputs, unknown), strict=True)
        }
        return [self.join([done[source] for source in parts.get(text, ())]) for text in texts]

    def _decode(self, sources: list[tuple[int, ...]], progress: str | None) -> None:
        if len(self.decoded) > MOST_REMEMBERED:
            self.decoded.clear()
        new = sorted((source for source in sources if source not in self.decoded), key=lambda s: (-len(s), s))
        disable = None if progress else True
        with tqdm(total=sum(map(len, new)), desc=progress, unit="token", disable=disable, leave=False) as bar:
            while new := [source for source in new if source not in self.decoded]:
                for batch, limit in self.batches(new):
                    try:
                        outputs = self.generate([list(source) for source in batch], limit)
                    except torch.OutOfMemoryError:
                        if len(batch) == 1:
                            raise RobustMTError(
                                "One sentence does not fit in the GPU's memory. Use fewer beams, or the CPU."
                            ) from None
                        self.max_tokens //= 2
                        break
                    self.decoded |= zip(batch, map(self._within_own_limit, batch, outputs), strict=True)
                    bar.update(sum(map(len, batch)))

    def _within_own_limit(self, source: tuple[int, ...], output: list[int]) -> list[int]:
        """What the output would have been, had its source been the batch's longest."""
        if len(output) <= (limit := output_limit(self.codec, len(source))):
            return output
        is_end_forced = self.generation.forced_eos_token_id is not None
        return [*output[: limit - 1], output[-1] if is_end_forced else output[limit - 1]]

    def encode(self, texts: list[str]) -> dict[str, list[tuple[int, ...]]]:
        """Each text as ids, in parts if it is too long for the model."""
        codec, room = self.codec, self.room
        parts = {}
        for text, ids in zip(texts, codec.encode_source(texts) if texts else [], strict=True):
            split = [ids]
            if len(ids) > room:
                split = codec.encode_source(
                    split_text(text, codec.source_lang, lambda p: len(codec.encode_source([p])[0]) <= room)
                )
            parts[text] = [tuple(part) for part in split]
        return parts

    def batches(self, sources: list[tuple[int, ...]]) -> Iterator[tuple[list[tuple[int, ...]], int]]:
        """The longest sources come first. Unlike greedy search, a beam search depends on its limit."""
        for _, alike in groupby(sources, lambda s: self.num_beams > 1 and output_limit(self.codec, len(s))):
            group = list(alike)
            # However short a source is, its row needs a full vector of logits.
            lengths = [max(len(source), 16) * self.num_beams for source in group]
            for batch in cut_batches(lengths, self.max_tokens):
                yield group[batch], output_limit(self.codec, len(group[batch.start]))

    def join(self, parts: list[Translation]) -> Translation:
        text = join_parts([part.text for part in parts], self.codec.target_lang)
        return Translation(text, any(part.hit_limit for part in parts), len(parts))

    def generate(self, sources: list[list[int]], limit: int, **settings: Any) -> list[list[int]]:
        """Each source's output ids, at most `limit`, from after the start token up to the end token."""
        model = self.translator.model
        ids, mask = self.codec.pad(sources)
        settings |= {
            "input_ids": ids.to(model.device),
            "attention_mask": mask.to(model.device),
            "num_beams": self.num_beams,
            "decoder_start_token_id": self.codec.decoder_start_id,
            "forced_bos_token_id": self.codec.forced_bos_id,
            "max_length": limit + 1,
            "max_new_tokens": None,
            "do_sample": False,
            "num_return_sequences": 1,
            "return_dict_in_generate": False,
            "use_cache": True,
        }
        with inference(model, self.precision):
            if self.can_drop_rows():
                return model.generate(**settings, custom_generate=search)
            padded = model.generate(**settings)[:, 1:].tolist()
        ends = end_tokens(model.generation_config)
        return [row[: next((i + 1 for i, token in enumerate(row) if token in ends), limit)] for row in padded]

    def can_drop_rows(self) -> bool:
        """Whether our search suits the model. Otherwise the stock one runs."""
        model = self.translator.model
        config = model.generation_config
        return (
            speedups.enabled()
            and self.translator.network.head is not None
            and not (hasattr(model, "active_peft_config") and model.active_peft_config.is_prompt_learning)
            and all(getattr(config, name, None) in (None, off) for name, off in ROW_BOUND_SETTINGS.items())
        )


def engine_class(name: str) -> type[Engine]:
    if name == "ctranslate2":
        from robust_mt.decoding.ctranslate2 import CTranslate2Engine

        return CTranslate2Engine
    if name != Engine.name:
        raise unknown("engine", name, [Engine.name, "ctranslate2"])
    return Engine
