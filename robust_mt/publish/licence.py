"""The base model's licence, from its own card."""

import logging
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.repocard import metadata_load

from robust_mt.layout import MODEL
from robust_mt.publish.run import FinishedRun

logger = logging.getLogger(__name__)


def base_licence(run: FinishedRun, token: str | None = None) -> dict[str, Any]:
    """The card fields `license`, `license_name` and `license_link`, as far as the base gives them."""
    try:
        card = _base_card(run, token)
        metadata = (card and metadata_load(card)) or {}
    except Exception as error:
        # Whatever keeps that card from us must not cost the user a finished run.
        metadata = _recorded(run)
        if not metadata.get("license"):
            logger.warning(
                "The base model's licence could not be read (%s), so the card has none.", type(error).__name__
            )
    licence = {key: metadata[key] for key in ("license", "license_name") if metadata.get(key)}
    link = str(metadata.get("license_link") or "")
    if link.startswith("https://"):
        licence["license_link"] = link
    elif link and run.base_model:
        licence["license_link"] = f"https://huggingface.co/{run.base_model}/blob/main/{link}"
    return licence


def _recorded(run: FinishedRun) -> dict[str, Any]:
    """What an earlier card says, from a time when the base's could be read."""
    try:
        return metadata_load(run.model_dir / "README.md") or {}
    except (FileNotFoundError, ValueError, yaml.YAMLError):
        return {}


def _base_card(run: FinishedRun, token: str | None) -> str | Path | None:
    if run.base_model:
        cached = try_to_load_from_cache(run.base_model, "README.md")
        return (
            cached if isinstance(cached, str) else hf_hub_download(run.base_model, "README.md", token=token)
        )
    if not run.recipe.get("model"):
        return None
    base = Path(run.recipe["model"]).expanduser()
    return next(filter(Path.is_file, [base / MODEL / "README.md", base / "README.md"]), None)
