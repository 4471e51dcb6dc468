"""From a name, a folder or a loaded model to a `Translator`."""

from dataclasses import asdict
from pathlib import Path

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from robust_mt.errors import RobustMTError
from robust_mt.layout import CONFIG_KEY
from robust_mt.models.checkpoints import find_checkpoint, read_checkpoint, require_encoder_decoder, short_name
from robust_mt.models.codec import Codec
from robust_mt.models.codes import same_language
from robust_mt.models.direction import choose_direction
from robust_mt.models.quiet import quietly
from robust_mt.models.translator import Translator


def load_translator(
    model: str | Path | PreTrainedModel | Translator,
    source_lang: str | None = None,
    target_lang: str | None = None,
    *,
    tokenizer: PreTrainedTokenizerBase | None = None,
    source_prefix: str | None = None,
    trust_remote_code: bool = False,
    dtype: torch.dtype = torch.float32,
) -> Translator:
    """Load a Hub model, a checkpoint or a run's folder, ready to translate in one direction.

    A loaded model needs its `tokenizer`. Its dtype and device are left alone; its generation config and the
    tokenizer are set to the direction. Languages can be left out where the model fixes or remembers them.
    """
    if isinstance(model, Translator):
        require_direction(model.codec, source_lang, target_lang, source_prefix)
        return model
    if isinstance(model, str | Path):
        location = find_checkpoint(model)
        model, tokenizer = read_checkpoint(location, tokenizer, trust_remote_code, dtype)
        name = short_name(location)
    elif tokenizer is None:
        raise RobustMTError("A loaded model needs its tokenizer. Pass `tokenizer=`, or the model's name.")
    else:
        name = short_name(model.config.name_or_path) or model.config.model_type
        require_encoder_decoder(model.config, name)

    direction = choose_direction(model.config, tokenizer, source_lang, target_lang, source_prefix)
    start = model.generation_config.decoder_start_token_id
    if start is None:
        start = getattr(model.config, "decoder_start_token_id", None)
    with quietly():
        translator = Translator(name, model, Codec(tokenizer, model.config, direction, start))
        _prepare(model, translator.codec)
        translator.network.check_head()
    return translator


def _prepare(model: PreTrainedModel, codec: Codec) -> None:
    """Make stock `generate` decode as we train, in this process and from any checkpoint saved later."""
    setattr(model.config, CONFIG_KEY, asdict(codec.direction))
    generation = model.generation_config
    generation.decoder_start_token_id = codec.decoder_start_id
    generation.forced_bos_token_id = codec.forced_bos_id
    generation.max_length, generation.max_new_tokens = codec.max_length, None
    if model.config.model_type == "marian":
        # Loading makes the sinusoidal tables trainable, though they are meant to be fixed.
        for stack in model.get_encoder(), model.get_decoder():
            stack.embed_positions.requires_grad_(False)


def require_direction(codec: Codec, source: str | None, target: str | None, prefix: str | None) -> None:
    asked = [(source, codec.source_lang), (target, codec.target_lang)]
    other_prefix = prefix is not None and prefix.strip() != codec.source_prefix.strip()
    if other_prefix or any(code and not same_language(code.strip("<>"), own) for code, own in asked):
        raise RobustMTError(
            f"This translator was loaded for {codec.source_lang} to {codec.target_lang}, with the prefix "
            f"{codec.source_prefix!r}. Load the model again for another direction or prefix."
        )
