"""Exporting a model for another inference engine. An export appears only once it has passed its check."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from robust_mt.errors import RobustMTError, unknown
from robust_mt.layout import DIRECTION_FILE

if TYPE_CHECKING:
    from robust_mt.publish.agreement import Agreement

logger = logging.getLogger(__name__)

FORMATS = ("ctranslate2",)


def export_model(
    run_or_model_dir: str | Path,
    output_dir: str | Path,
    format: str = "ctranslate2",
    quantization: str | None = None,
    *,
    texts: Sequence[str] | None = None,
    **loading: Any,
) -> "Agreement":
    """Write the converted model and its tokenizer, and return how well it agrees with the Transformers model.

    `texts` are the sources to check on; by default, strings of the model's own words. `loading` goes to
    `load_translator`, for a model that does not know its languages.
    """
    if format not in FORMATS:
        raise unknown("export format", format, FORMATS)
    folder = Path(output_dir).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RobustMTError(f"{output_dir} is in use. Give a new or empty folder for the export.")

    from robust_mt.decoding.ctranslate2 import convert
    from robust_mt.models import load_translator
    from robust_mt.models.quiet import quietly
    from robust_mt.publish.agreement import check_export

    translator = load_translator(run_or_model_dir, **loading)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch, quietly():
        staged = Path(scratch, "export")
        convert(translator, staged, quantization)
        agreement = check_export(translator, staged, quantization, texts)
        translator.codec.tokenizer.save_pretrained(staged)
        translator.model.generation_config.save_pretrained(staged)
        direction = json.dumps(asdict(translator.codec.direction), indent=2)
        (staged / DIRECTION_FILE).write_text(direction, encoding="utf-8")
        folder.mkdir(exist_ok=True)
        for file in staged.iterdir():
            file.rename(folder / file.name)
    logger.info(
        "Exported to %s. %d of %d test translations equal the Transformers model's, and a token's "
        "log-probability differs by %.2g on average.",
        output_dir,
        agreement.identical,
        agreement.sentences,
        agreement.difference,
    )
    return agreement
