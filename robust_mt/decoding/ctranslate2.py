"""CTranslate2: converting a model, and decoding with the result."""

import ctypes
import logging
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import MarianTokenizer

from robust_mt.decoding.engine import Engine
from robust_mt.errors import RobustMTError, unknown
from robust_mt.models import Codec, Translator, segmenters
from robust_mt.models.quiet import quietly
from robust_mt.speedups.search import end_tokens

try:
    import ctranslate2
    from ctranslate2.converters import TransformersConverter
    from ctranslate2.specs.model_spec import ACCEPTED_MODEL_TYPES as QUANTIZATIONS
except ImportError as error:
    raise RobustMTError("CTranslate2 is not installed. Run: pip install ctranslate2") from error

logger = logging.getLogger(__name__)

FAMILIES = ("marian", "t5", "mt5", "mbart", "m2m_100", "bart")
CUBLAS = "cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12"
COMPUTE_TYPES = {"int8": "int8", "fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


def vocabulary(translator: Translator) -> list[str]:
    """The token for each id. An id that has none of its own gets a name that no tokenizer produces."""
    names = {i: token for token, i in segmenters.vocabulary(translator.codec.tokenizer, "source").items()}
    return [names.get(index, f"<unused {index}>") for index in range(translator.codec.vocab_size("target"))]


def check_convertible(translator: Translator) -> None:
    config, reason = translator.model.config, None
    if config.model_type not in FAMILIES:
        reason = f"it has no converter for the {config.model_type} architecture"
    elif config.model_type == "marian":
        start = translator.network.embedding("target")(
            torch.tensor(config.pad_token_id).to(translator.model.device)
        )
        if not config.share_encoder_decoder_embeddings:
            reason = "its converter needs one vocabulary for both languages, and this model has two"
        elif config.pad_token_id != config.vocab_size - 1 or start.any():
            reason = "it assumes that a Marian model's padding token comes last and has an embedding of zeros"
    if reason:
        raise RobustMTError(f"CTranslate2 cannot run {translator.name}: {reason}. Use it with Transformers.")


class Converter(TransformersConverter):
    """The stock converter guesses the vocabulary's order and mBART's start token. This one knows them."""

    def __init__(self, checkpoint: str, translator: Translator) -> None:
        super().__init__(checkpoint)
        self.translator = translator

    def load_model(self, *args: Any, **kwargs: Any) -> Any:
        model = super().load_model(*args, **kwargs)
        # The converter reads this from the config, but Transformers neither writes it nor lets it matter.
        model.config.normalize_before = model.config.model_type in ("mbart", "m2m_100")
        return model

    def _load(self) -> Any:
        spec, model, tokens = super()._load(), self.translator.model, vocabulary(self.translator)
        if model.config.model_type == "marian":
            tokens.pop()  # The converter drops the padding token, and starts from a zero vector in its place.
        else:
            spec.config.decoder_start_token = tokens[model.generation_config.decoder_start_token_id]
        # mBART-50's tokenizer has no such token, and the runtime cannot read a config without one.
        spec.config.bos_token = spec.config.bos_token or spec.config.eos_token
        spec._vocabularies = {"source": [tokens], "target": [tokens]}
        return spec


def convert(translator: Translator, folder: str | Path, quantization: str | None = None) -> None:
    """Write the model for CTranslate2 into `folder`, which must be new or empty."""
    if quantization is not None and quantization not in QUANTIZATIONS:
        raise unknown("quantization", quantization, QUANTIZATIONS)
    folder = Path(folder)
    if folder.exists() and any(folder.iterdir()):
        raise RobustMTError(f"{folder} is not empty. Choose a new folder for the converted model.")
    check_convertible(translator)
    # Going through a plain checkpoint merges adapters, and keeps the converter's hands off the live model.
    with TemporaryDirectory(prefix="robust-mt-") as scratch, torch.random.fork_rng(devices=[]), quietly():
        checkpoint, converted = Path(scratch, "checkpoint"), Path(scratch, "converted")
        translator.save(checkpoint)
        Converter(str(checkpoint), translator).convert(str(converted), quantization=quantization)
        folder.mkdir(parents=True, exist_ok=True)
        for file in converted.iterdir():
            shutil.move(file, folder)


def usable_device(device: torch.device) -> torch.device:
    """CTranslate2 brings no cuBLAS, and would miss it only at the first translation."""
    if device.type == "cuda":
        try:
            ctypes.CDLL(CUBLAS)
            return device
        except OSError:
            logger.warning(
                f"CTranslate2 runs on the CPU, as it finds no {CUBLAS}. For the GPU, install CUDA 12's "
                "cuBLAS, or a build of torch for CUDA 12."
            )
    return torch.device("cpu")


class CTranslate2Engine(Engine):
    """Translates with a converted copy of the model. `folder` holds one that `convert` has already made."""

    name = "ctranslate2"
    precisions = tuple(COMPUTE_TYPES)
    check_model = staticmethod(check_convertible)

    def __init__(
        self,
        translator: Translator,
        num_beams: int = 1,
        precision: str | None = None,
        folder: str | Path | None = None,
    ) -> None:
        super().__init__(translator, num_beams, precision)
        with TemporaryDirectory(prefix="robust-mt-") as scratch:
            if folder is None:
                convert(translator, scratch, COMPUTE_TYPES[self.precision])
            self._load(folder or scratch, translator.model.generation_config, vocabulary(translator))

    def _set_up(self, codec: Codec, device: torch.device, num_beams: int, precision: str | None) -> None:
        super()._set_up(codec, usable_device(device), num_beams, precision)

    def _load(self, folder: str | Path, generation: Any, tokens: list[str]) -> None:
        self.generation, self.tokens = generation, tokens
        self.ids = {token: index for index, token in enumerate(tokens)}
        kind, compute_type = self.device.type, COMPUTE_TYPES[self.precision]
        if compute_type not in ctranslate2.get_supported_compute_types(kind):
            raise RobustMTError(f"CTranslate2 cannot compute in {self.precision} on this {kind}. Use fp32.")
        try:
            self.runtime = ctranslate2.Translator(
                str(folder),
                device=kind,
                device_index=self.device.index or 0,
                compute_type=compute_type,
                intra_threads=torch.get_num_threads(),
            )
        except RuntimeError as error:
            raise RobustMTError(f"CTranslate2 cannot load {folder}: {error}") from None

    def default_precision(self) -> str:
        return super().default_precision() if self.device.type == "cuda" else "int8"

    def generate(self, sources: list[list[int]], limit: int, **settings: Any) -> list[list[int]]:
        config, tokens = self.generation, self.tokens
        forced = self.codec.forced_bos_id
        banned = [*(config.bad_words_ids or []), *([token] for token in config.suppress_tokens or [])]
        if isinstance(self.codec.tokenizer, MarianTokenizer):
            banned = [words for words in banned if self.codec.pad_id not in words]
        results = self.runtime.translate_batch(
            [[tokens[index] for index in source] for source in sources],
            target_prefix=None if forced is None else [[tokens[forced]]] * len(sources),
            beam_size=self.num_beams,
            length_penalty=1.0 if config.length_penalty is None else config.length_penalty,
            repetition_penalty=config.repetition_penalty or 1.0,
            no_repeat_ngram_size=config.no_repeat_ngram_size or 0,
            suppress_sequences=[[tokens[index] for index in words] for words in banned] or None,
            end_token=sorted(end_tokens(config)),
            return_end_token=True,
            max_input_length=0,
            max_decoding_length=limit,
            min_decoding_length=min(config.min_new_tokens or (config.min_length or 1) - 1, limit),
        )
        outputs = [[self.ids[token] for token in result.hypotheses[0]] for result in results]
        if config.forced_eos_token_id is not None:
            for ids in outputs:
                ids[limit - 1 :] = [min(end_tokens(config))] * (len(ids) >= limit)
        return outputs


class ExportEngine(CTranslate2Engine):
    """Translates with an export alone. There is no Transformers model behind it."""

    translator: Any = None

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        codec: Codec,
        generation: Any,
        tokens: list[str],
        num_beams: int,
        precision: str | None,
    ) -> None:
        self._set_up(codec, device, num_beams, precision)
        self._load(folder, generation, tokens)

    def default_precision(self) -> str:
        """Whether the model would overflow in fp16 is not known here."""
        return "fp32" if self.device.type == "cuda" else "int8"
