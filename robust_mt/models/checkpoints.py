"""Finding and reading a checkpoint, with a clear message for each way in which that fails."""

import json
from pathlib import Path

import torch
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id
from transformers import (
    AutoConfig,
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from robust_mt.errors import RobustMTError
from robust_mt.layout import ADAPTER_CONFIG, CONFIG_KEY, DIRECTION_FILE, MODEL
from robust_mt.models.adapters import merge
from robust_mt.models.quiet import quietly


def find_checkpoint(model: str | Path) -> str | Path:
    """The folder that holds the checkpoint (a run's is its `model/`), or else the Hub id, as a string."""
    path = Path(model).expanduser()
    if path.is_dir():
        for folder in path, path / MODEL:
            if (folder / "config.json").is_file() or (folder / ADAPTER_CONFIG).is_file():
                return folder
        raise RobustMTError(
            f"{model} holds no model: there is no config.json in it or in its model/. "
            "If it is a run that has not finished, give its `train` command again."
        )
    if path.exists():
        raise RobustMTError(f"{model} is a file. Give the folder that holds the model's config.json.")
    if isinstance(model, Path) or not _is_hub_id(model):
        raise RobustMTError(f"There is no folder {model}. Give a model's folder, or its name on the Hub.")
    return model


def short_name(location: str | Path) -> str:
    """A name that is safe to publish: the Hub id, or a folder's last part."""
    path = Path(location)
    if not location or (isinstance(location, str) and _is_hub_id(location) and not path.exists()):
        return str(location)
    path = path.resolve()
    return path.parent.name if path.name == MODEL else path.name


def require_encoder_decoder(config: PreTrainedConfig, name: str | Path) -> None:
    if not config.is_encoder_decoder:
        raise RobustMTError(
            f"{name} is a {config.model_type} model, not an encoder-decoder. "
            "Choose a translation model such as Marian (OPUS-MT), T5, mBART-50, M2M100 or NLLB."
        )


def read_checkpoint(
    location: str | Path,
    tokenizer: PreTrainedTokenizerBase | None,
    trust_remote_code: bool,
    dtype: torch.dtype,
) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            model = _read_model(location, trust_remote_code, dtype)
            if tokenizer is None:
                tokenizer = _read_tokenizer(location, trust_remote_code)
    except (RobustMTError, MemoryError):
        raise
    except Exception as error:
        # Each file format has its own parser, and each parser its own errors.
        raise RobustMTError(_explain(error, location)) from error
    return model, tokenizer


def _read_model(location: str | Path, trust_remote_code: bool, dtype: torch.dtype) -> PreTrainedModel:
    if isinstance(location, Path) and (location / ADAPTER_CONFIG).is_file():
        return _read_adapter(location, trust_remote_code, dtype)
    config = AutoConfig.from_pretrained(location, trust_remote_code=trust_remote_code)
    require_encoder_decoder(config, location)
    model, loaded = AutoModelForSeq2SeqLM.from_pretrained(
        location, dtype=dtype, trust_remote_code=trust_remote_code, output_loading_info=True
    )
    if missing := sorted(loaded["missing_keys"]):
        raise RobustMTError(
            f"{location} lacks {len(missing)} of its model's weights, such as {missing[0]}. "
            "Save or download the whole model again."
        )
    return model


def _read_adapter(folder: Path, trust_remote_code: bool, dtype: torch.dtype) -> PreTrainedModel:
    from peft import PeftConfig, PeftModel

    base = find_checkpoint(PeftConfig.from_pretrained(folder).base_model_name_or_path)
    model = merge(PeftModel.from_pretrained(_read_model(base, trust_remote_code, dtype), folder))
    if (folder / DIRECTION_FILE).is_file():
        setattr(model.config, CONFIG_KEY, json.loads((folder / DIRECTION_FILE).read_bytes()))
    return model.requires_grad_(True)


def _read_tokenizer(location: str | Path, trust_remote_code: bool) -> PreTrainedTokenizerBase:
    tokenizer = AutoTokenizer.from_pretrained(location, trust_remote_code=trust_remote_code)
    # With no vocabulary to read, Transformers builds a tokenizer that turns every word into <unk>.
    if len(tokenizer) - len(tokenizer.all_special_tokens) < 10:
        raise RobustMTError(
            f"{location} holds no tokenizer. Add it with `tokenizer.save_pretrained(folder)`."
        )
    return tokenizer


def _is_hub_id(name: str) -> bool:
    try:
        validate_repo_id(name)
    except HFValidationError:
        return False
    return True


def _explain(error: BaseException, location: str | Path) -> str:
    if "trust_remote_code" in str(error):
        return f"{location} comes with its own code. Read that code, and pass --trust-remote-code to run it."
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, GatedRepoError):
            return f"{location} is gated. Accept its terms on the Hub, then run `hf auth login`."
        if isinstance(cause, RepositoryNotFoundError):
            return (
                f"{location} is neither a folder nor a model on the Hub. "
                "Check the spelling; for a private model, run `hf auth login`."
            )
        if isinstance(cause, LocalEntryNotFoundError):
            return (
                f"{location} is neither a folder nor in the cache, and the Hub cannot be reached. "
                "Check the name, the connection and HF_HUB_OFFLINE."
            )
        cause = cause.__cause__
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"Cannot load {location}: {reason.rstrip('.')}. Check that it is a whole text-to-text checkpoint."
