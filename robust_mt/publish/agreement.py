"""Checking that a CTranslate2 export computes what the Transformers model does."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from robust_mt.decoding.ctranslate2 import CTranslate2Engine
from robust_mt.decoding.engine import Engine, Translation
from robust_mt.errors import RobustMTError
from robust_mt.models import Codec, Translator
from robust_mt.models.inference import inference
from robust_mt.models.segmenters import vocabulary

SENTENCES = 16
# Limits on `Agreement.difference`. Rounding stays inside them, and a wrong weight or token does not.
EXACT, QUANTIZED = 0.005, 0.25


class Agreement(NamedTuple):
    sentences: int
    identical: int
    difference: float  # the mean absolute difference in a token's log-probability


def check_export(
    translator: Translator, folder: Path, quantization: str | None, texts: Sequence[str] | None = None
) -> Agreement:
    """Translate with both, and have both score the original's translations. Raise if they disagree.

    One near tie changes the rest of a translation, so a quantized export is judged by its scores alone.
    """
    texts = own_words(translator.codec) if texts is None else [text for text in texts if text.strip()]
    if not texts:
        raise RobustMTError("There is no text to check the export on.")
    precision = "int8" if str(quantization).startswith("int8") else "fp32"
    original, export = Engine(translator, 1, "fp32"), CTranslate2Engine(translator, 1, precision, folder)
    outputs = original.translate(texts)
    identical = sum(map(_same, outputs, export.translate(texts)))
    expected = [output.text for output in outputs]

    codec, gaps = translator.codec, []
    for source, target in zip(codec.encode_source(texts), codec.encode_target(expected), strict=True):
        # Only to fit the position table: the translations above were of the whole texts.
        source, target = source[: codec.max_length], target[:-1][: codec.max_length - 1]
        tokens = ([[export.tokens[i] for i in ids]] for ids in (source, target))
        (scored,) = export.runtime.score_batch(*tokens, max_input_length=0)
        # CTranslate2 adds the end token itself.
        own = _log_probabilities(translator, source, [*target, codec.tokenizer.eos_token_id])
        gaps.append((own - torch.tensor(scored.log_probs)).abs())
    agreement = Agreement(len(texts), identical, torch.cat(gaps).mean().item())

    exact = quantization in (None, "float32")
    if not agreement.difference <= (EXACT if exact else QUANTIZED) or (
        exact and identical < 0.75 * len(texts)
    ):
        advice = "Use the model with Transformers." if exact else "Export it without --quantization."
        raise RobustMTError(
            f"The export does not behave as the model does, so it was not kept: {identical} of {len(texts)} "
            f"translations are equal, and log-probabilities differ by {agreement.difference:.2g}. {advice}"
        )
    return agreement


def _same(original: Translation, export: Translation) -> bool:
    # At the length limit, Transformers can spend its last step on a forced end token.
    return export.text.startswith(original.text) if original.hit_limit else export.text == original.text


def own_words(codec: Codec) -> list[str]:
    """Strings of common words from the source vocabulary, so that the check needs no data in any language."""
    reserved, tokens = codec.reserved_ids("source"), vocabulary(codec.tokenizer, "source")
    pieces = [token for token in sorted(tokens, key=tokens.__getitem__) if tokens[token] not in reserved]
    words = [piece[1:] for piece in pieces if piece.startswith("▁") and piece[1:].isalpha()] or pieces
    rng = random.Random(0)
    return [" ".join(rng.choices(words[:1000], k=rng.randint(3, 8))) for _ in range(SENTENCES)]


def _log_probabilities(translator: Translator, source: list[int], labels: list[int]) -> torch.Tensor:
    model, decoder_input = translator.model, translator.codec.decoder_input(labels)
    with inference(model, "fp32"):
        logits = model(
            input_ids=torch.tensor([source]), decoder_input_ids=torch.tensor([decoder_input])
        ).logits[0]
    if model.config.model_type == "marian":
        logits = logits[:, :-1]  # The export has no padding token.
    return logits.log_softmax(-1)[range(len(labels)), labels]
