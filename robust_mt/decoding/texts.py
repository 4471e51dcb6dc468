"""`translate_texts`, and the decoder that it and `robust-mt translate` use."""

import logging
from collections.abc import Iterable
from typing import Any

from robust_mt.decoding.engine import Engine, engine_class
from robust_mt.decoding.exports import is_export, load_export
from robust_mt.decoding.glossary import as_glossary
from robust_mt.decoding.safe import SafeDecoder, describe_losses
from robust_mt.errors import RobustMTError
from robust_mt.models import load_translator
from robust_mt.models.devices import choose_device

logger = logging.getLogger(__name__)


def load_decoder(
    model: Any,
    *,
    raw: bool = False,
    glossary: Any = None,
    num_beams: int = 1,
    precision: str | None = None,
    engine: str = "transformers",
    device: str | None = None,
    trust_remote_code: bool = False,
    **direction: str | None,
) -> Engine | SafeDecoder:
    """With no `device`, a model given by name goes to the GPU if there is one, and a `Translator` stays."""
    if raw and glossary is not None:
        raise RobustMTError("--raw is the model alone, which knows no glossary. Leave out one of the two.")
    place = choose_device(device)
    if is_export(model):
        loaded = load_export(model, place, num_beams, precision, **direction)
    else:
        engine_class(engine).check(num_beams, precision)
        translator = load_translator(model, trust_remote_code=trust_remote_code, **direction)  # type: ignore[arg-type]
        if device or translator is not model:
            translator.model.to(place)
        loaded = engine_class(engine)(translator, num_beams, precision)
    languages = loaded.codec.source_lang, loaded.codec.target_lang
    return loaded if raw else SafeDecoder(loaded, as_glossary(glossary, languages=languages))


def translate_texts(translator: Any, texts: Iterable[str], **options: Any) -> list[str]:
    """Translate texts of any length, in order. The model's weights and mode and the RNG are left as found.

    What is lost in spite of the safeguards is logged as a warning, with the texts' numbers from 1.

    Args:
        translator: A `Translator`, a Hub name, or the folder of a model, a run or an export.
        raw: Stock generation, with no safeguards.
        glossary: A file of terms, or `{term: translation}` with None for a term to keep.
        num_beams: The beam size; 1 is greedy.
        engine: `transformers` or `ctranslate2`.
        device: `cpu`, `cuda` or `cuda:N`. A `Translator` is moved there; by default it stays where it is.
        precision: fp32, bf16 or fp16. The default is fp32 on a CPU, and the fastest safe one on a GPU.
        source_lang: With `target_lang` and `source_prefix`, for a model that does not know its direction.
    """
    if isinstance(texts, str):
        raise RobustMTError("`texts` is a list of texts. For one text, give [text].")
    translations = load_decoder(translator, **options).translate(texts)
    for loss in describe_losses({number: each.lost for number, each in enumerate(translations, 1)}):
        logger.warning("%s", loss)
    return [translation.text for translation in translations]
