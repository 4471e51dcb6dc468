"""Finding and reading a checkpoint, with a clear message for each way in which that fails."""

import json
import logging
import re
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError, RepositoryNotFoundError
from huggingface_hub.utils import HFValidationError, validate_repo_id
from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers import PreTrainedTokenizerBase as Tokenizer
from transformers.utils import cached_file, find_adapter_config_file, has_file

from robust_mt.errors import RobustMTError
from robust_mt.integrity import is_delivered, require_whole
from robust_mt.layout import ADAPTER_CONFIG, CONFIG_KEY, DIRECTION_FILE, MODEL
from robust_mt.models.adapters import merge, set_adapter_weights
from robust_mt.models.direction import T5_FAMILY
from robust_mt.models.network import Network
from robust_mt.models.quiet import quietly

logger = logging.getLogger(__name__)

LAYER_WEIGHT = re.compile(r"(encoder|decoder)\.\w+\.\d+\..*(weight|bias)$")
HUB_ERRORS = {
    GatedRepoError: "is gated. Accept its terms on the Hub, then run `hf auth login`.",
    RepositoryNotFoundError: "is neither a folder nor a model on the Hub. "
    "Check the spelling; for a private model, run `hf auth login`.",
    LocalEntryNotFoundError: "is neither a folder nor in the cache, and the Hub cannot be reached. "
    "Check the name, the connection and HF_HUB_OFFLINE.",
}


def find_checkpoint(model: str | Path) -> str | Path:
    """The folder that holds the checkpoint (a run's is its `model/`), or else the Hub id, as a string."""
    path = Path(model).expanduser()
    if path.is_dir():
        for folder in path, path / MODEL:
            if is_delivered(folder.resolve()):
                require_whole(folder.resolve().parent)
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
    location: str | Path, tokenizer: Tokenizer | None, trust: bool, dtype: torch.dtype
) -> tuple[PreTrainedModel, Tokenizer]:
    """The model, and unless one is given its tokenizer. `trust` lets a checkpoint's own code run."""
    try:
        with quietly(), torch.random.fork_rng(devices=[]):
            model = _read_model(location, dtype, trust_remote_code=trust)
            return model, _read_tokenizer(location, trust) if tokenizer is None else tokenizer
    except (RobustMTError, MemoryError):
        raise
    except Exception as error:
        # Each file format has its own parser, and each parser its own errors.
        raise RobustMTError(_explain(error, location)) from error


def _read_model(location: str | Path, dtype: torch.dtype, **options: Any) -> PreTrainedModel:
    if find_adapter_config_file(str(location)):
        return _read_adapter(location, dtype, options["trust_remote_code"])
    require_encoder_decoder(AutoConfig.from_pretrained(location, **options), location)
    with quietly("LOAD REPORT"):
        model, loaded = AutoModelForSeq2SeqLM.from_pretrained(
            location, dtype=dtype, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
    _check_weights(model, loaded, location)
    return model


def _check_weights(model: PreTrainedModel, loaded: dict[str, Any], location: str | Path) -> None:
    """Transformers goes on with random weights in place of some, and without others."""
    unused, resized = loaded["unexpected_keys"], [name for name, *_ in loaded["mismatched_keys"]]
    for names, error in [
        (loaded["missing_keys"], "lacks {} of its model's weights"),
        (resized, "has {} weights of another size than its config's"),
        (list(filter(LAYER_WEIGHT.search, unused)), "has {} weights that its config's layers leave out"),
    ]:
        if names:
            raise RobustMTError(
                f"{location} {error.format(len(names))}, such as {min(names)}. "
                "Save or download the whole model again, with its own config.json."
            )
    if unused:
        logger.warning("%s holds weights that translation does not use, such as %s.", location, min(unused))
    head, embedding = model.get_output_embeddings(), Network(model).embedding("target")
    # The T5 family's configs always say tied, whatever their makers wrote.
    says_tied = (
        getattr(model.config, "tie_word_embeddings", None) and model.config.model_type not in T5_FAMILY
    )
    if says_tied and head is not None and head.weight is not embedding.weight:
        logger.warning(
            "%s stores an output head that differs from its embeddings, though its config ties them. "
            "Both are used and saved as they are, as Transformers 5 does.",
            location,
        )


def _read_adapter(location: str | Path, dtype: torch.dtype, trust: bool) -> PreTrainedModel:
    from peft import PeftConfig, get_peft_model, load_peft_weights

    config = PeftConfig.from_pretrained(str(location))
    place = find_checkpoint(config.base_model_name_or_path)
    base = _read_model(place, dtype, trust_remote_code=trust, revision=config.revision or "main")
    # Otherwise peft warns if the base is named in another way, say as a run and not its model/.
    config.base_model_name_or_path = None
    adapted = get_peft_model(base, config)
    if not set_adapter_weights(adapted, load_peft_weights(str(location), device="cpu")):
        raise RobustMTError(
            f"The weights in {location} are not those of its {ADAPTER_CONFIG} and its base model. "
            "Save or download the whole adapter again."
        )
    model = merge(adapted)
    # An adapter trained on this model needs this one beneath it, and not the bare base.
    model.name_or_path = model.config.name_or_path = str(location)
    if has_file(location, DIRECTION_FILE):
        direction = Path(cached_file(location, DIRECTION_FILE))
        setattr(model.config, CONFIG_KEY, json.loads(direction.read_bytes()))
    return model.requires_grad_(True).eval()


def _read_tokenizer(location: str | Path, trust: bool) -> Tokenizer:
    tokenizer = AutoTokenizer.from_pretrained(location, trust_remote_code=trust)
    # With no vocabulary to read, Transformers builds a tokenizer that turns every word into <unk>.
    if len(tokenizer) - len(tokenizer.all_special_tokens) < 10:
        raise RobustMTError(f"{location} holds no tokenizer. Add one with `tokenizer.save_pretrained`.")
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
        for kind, words in HUB_ERRORS.items():
            if isinstance(cause, kind):
                return f"{location} {words}"
        cause = cause.__cause__
    reason = str(error).strip().partition("\n")[0] or type(error).__name__
    return f"Cannot load {location}: {reason.rstrip('.')}. Check that it is a whole text-to-text checkpoint."
