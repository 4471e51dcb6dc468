"""Translating with a folder that `robust-mt export` wrote."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from robust_mt.errors import RobustMTError
from robust_mt.layout import DIRECTION_FILE

if TYPE_CHECKING:
    import torch

    from robust_mt.decoding.engine import Engine


def is_export(model: object) -> bool:
    return isinstance(model, str | Path) and Path(model, "model.bin").expanduser().is_file()


def load_export(
    path: str | Path,
    device: "torch.device",
    num_beams: int = 1,
    precision: str | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    source_prefix: str | None = None,
) -> "Engine":
    """An engine with no `translator`. The direction is the export's; one that is given must agree with it."""
    from transformers import AutoTokenizer, GenerationConfig, PreTrainedConfig

    from robust_mt.decoding.ctranslate2 import ExportEngine
    from robust_mt.models import Codec
    from robust_mt.models.direction import Direction
    from robust_mt.models.loading import require_direction
    from robust_mt.models.quiet import quietly

    folder = Path(path).expanduser()
    try:
        with quietly():
            direction = Direction(**json.loads((folder / DIRECTION_FILE).read_bytes()))
            tokens = json.loads((folder / "shared_vocabulary.json").read_bytes())
            tokenizer = AutoTokenizer.from_pretrained(folder, config=PreTrainedConfig())
            generation = GenerationConfig(eos_token_id=tokenizer.eos_token_id)
            if (folder / "generation_config.json").exists():
                generation = GenerationConfig.from_pretrained(folder)
    except (OSError, ValueError, TypeError) as error:
        raise RobustMTError(
            f"{path} is not a whole export of robust-mt ({error}). Make one with `robust-mt export`."
        ) from None
    # CTranslate2 drops Marian's padding token, and starts the decoder by itself.
    config = PreTrainedConfig(vocab_size=max(len(tokens), tokenizer.pad_token_id + 1))
    codec = Codec(tokenizer, config, direction, tokenizer.pad_token_id)
    require_direction(codec, source_lang, target_lang, source_prefix)
    return ExportEngine(folder, device, codec, generation, tokens, num_beams, precision)
