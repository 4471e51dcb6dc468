"""The files that go up: a list of what a model needs, never the folder as it stands."""

import json
import logging
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import yaml

from robust_mt.errors import RobustMTError
from robust_mt.layout import ADAPTER_CONFIG, DIRECTION_FILE, RECIPE
from robust_mt.publish.card import UNNAMED, edited_card, render_card
from robust_mt.publish.run import FinishedRun, read_mapping
from robust_mt.publish.scrub import private_strings, public_recipe, public_rows, without_paths

logger = logging.getLogger(__name__)

WEIGHTS = ("model.safetensors", "model-*-of-*.safetensors", "adapter_model.safetensors")
CONFIGS = ("config.json", "generation_config.json", "tokenizer_config.json", ADAPTER_CONFIG)
VERBATIM = (
    *("model.safetensors.index.json", DIRECTION_FILE, "special_tokens_map.json", "added_tokens.json"),
    *("tokenizer.json", "vocab.json", "target_vocab.json", "vocab-src.json", "vocab-tgt.json", "vocab.txt"),
    *("merges.txt", "source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model", "tokenizer.model"),
)
LEGAL = ("LICENSE", "NOTICE")
# Anything shorter is no real token, and would turn up by chance in a vocabulary.
MIN_SECRET_LENGTH = 8


def is_part_of_a_model(name: str) -> bool:
    """Whether loading reads this file of a repository, so that one left from another model would mislead."""
    return "/" not in name and any(fnmatchcase(name, pattern) for pattern in (*WEIGHTS, *CONFIGS, *VERBATIM))


def files_to_upload(run: FinishedRun, repo_id: str, token: str) -> dict[str, bytes | Path]:
    """Each name in the repository, with its content or, for weights, its path."""
    if run.is_adapter and not run.base_model:
        raise RobustMTError(
            "This run saved a LoRA adapter for a local model, which nobody else could load. "
            "`load_translator(run).save(folder)` merges it into a plain checkpoint, which you can share."
        )
    if run.is_adapter and str(run.base_model).lower() == repo_id.lower():
        raise RobustMTError(
            f"This adapter needs the model in {repo_id}, and would replace it. Choose another name."
        )
    folder = run.model_dir
    configs = {
        name: without_paths(read_mapping(folder / name)) for name in CONFIGS if (folder / name).is_file()
    }
    if run.is_adapter:
        configs[ADAPTER_CONFIG]["base_model_name_or_path"] = run.base_model
    # A model that was loaded with its own code is saved with that code, and needs it.
    code = [path.name for path in folder.glob("*.py") if any("auto_map" in c for c in configs.values())]
    card = edited_card(run) or render_card(run, token)
    contents = {
        **{
            name: (folder / name).read_bytes()
            for name in (*VERBATIM, *LEGAL, *code)
            if (folder / name).is_file()
        },
        **{name: _json(config) for name, config in configs.items()},
        "README.md": card.replace(UNNAMED, repo_id).encode(),
        RECIPE: _recipe(run),
        "scores.json": _json({table: public_rows(run, table) for table in ("scores", "checks")}),
    }
    _refuse_leaks(contents, {token, *private_strings(run)})
    files: dict[str, bytes | Path] = {path.name: path for pattern in WEIGHTS for path in folder.glob(pattern)}
    files |= contents
    if left_out := sorted(path.name for path in folder.iterdir() if path.name not in files):
        logger.info("Not part of the model, so not uploaded: %s", ", ".join(left_out))
    return files


def _json(content: Any) -> bytes:
    return f"{json.dumps(content, indent=2, ensure_ascii=False)}\n".encode()


def _recipe(run: FinishedRun) -> bytes:
    settings, withheld = public_recipe(run)
    note = f"# Withheld, as they may name local files: {', '.join(withheld)}\n" if withheld else ""
    return (note + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)).encode()


def _refuse_leaks(contents: dict[str, bytes], secrets: set[str]) -> None:
    for name, content in contents.items():
        if any(secret.encode() in content for secret in secrets if len(secret) >= MIN_SECRET_LENGTH):
            raise RobustMTError(
                f"Nothing was uploaded: the model's {name} holds your token or one of the run's local paths. "
                "Remove it and push again."
            )
