"""The model card, which writes itself from a run's folder."""

import hashlib
import logging
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from huggingface_hub import EvalResult, ModelCardData

from robust_mt import __version__
from robust_mt.evaluation.labels import DECODINGS, METRICS, failing, grouped, signed
from robust_mt.files import write_text
from robust_mt.publish.citations import citations
from robust_mt.publish.licence import base_licence
from robust_mt.publish.run import FinishedRun, is_noised, read_run
from robust_mt.publish.scrub import WITHHELD, bleu_signature, is_hub_dataset, public_recipe, public_rows
from robust_mt.text.languages import base_language, language_name

logger = logging.getLogger(__name__)

# The model's name until it has one on the Hub.
UNNAMED = "path/to/model"
STAMP = re.compile(r"\n<!-- robust-mt card \w+ -->\n\Z")


def write_model_card(run_dir: str | Path) -> Path:
    """Write `model/README.md` and return its path. A card that the user has edited is left alone."""
    run = read_run(run_dir)
    path = run.model_dir / "README.md"
    if edited_card(run) is None:
        write_text(path, _stamped(render_card(run)))
    else:
        logger.info("%s has been edited, so it stays as it is. Delete it to get a new one.", path)
    return path


def edited_card(run: FinishedRun) -> str | None:
    """The card's text, if it is no longer what we wrote."""
    path = run.model_dir / "README.md"
    if not path.exists():
        return None
    text = path.read_text(encoding="utf-8-sig")
    body = STAMP.sub("", text)
    return None if text == _stamped(body) else body


def _stamped(card: str) -> str:
    return f"{card}\n<!-- robust-mt card {hashlib.sha256(card.encode()).hexdigest()[:12]} -->\n"


def render_card(run: FinishedRun, token: str | None = None) -> str:
    source, target = (base_language(run.direction[side]) for side in ("source_lang", "target_lang"))
    recipe, _ = public_recipe(run)
    scores = public_rows(run, "scores")
    results = _results(scores, source, target)
    metadata = ModelCardData(
        language=list(dict.fromkeys([source, target])),
        base_model=run.base_model,
        library_name="peft" if run.is_adapter else "transformers",
        pipeline_tag="translation",
        tags=["robust-mt"],
        model_name=UNNAMED if results else None,
        eval_results=results or None,
        **base_licence(run, token),
    )
    template = jinja2.Template(
        files(__package__).joinpath("card.md.j2").read_text(encoding="utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return template.render(
        metadata=metadata.to_yaml(line_break="\n"),
        name=UNNAMED,
        run=run,
        source=language_name(source),
        target=language_name(target),
        prefix=run.direction["source_prefix"] and repr(run.direction["source_prefix"]),
        comparisons=_comparisons(scores),
        signature=bleu_signature(run),
        settings=run.report.get("settings", {}),
        checks=_checks(public_rows(run, "checks")),
        kinds=list(map(_describe, run.kinds(recipe))),
        citations=citations(run.kinds(run.recipe)),
        version=__version__,
    )


def _condition(row: dict[str, Any]) -> str:
    return f"{row['noise']}, ratio {row['ratio']:g}" if row["ratio"] else "as given"


def _results(scores: list[dict[str, Any]], source: str, target: str) -> list[EvalResult]:
    return [
        EvalResult(
            task_type="translation",
            task_name=f"Translation {source}-{target}",
            dataset_type=row["test"].partition(":")[0] if is_hub_dataset(row["test"]) else "private",
            dataset_name=f"{row['test']} ({_condition(row)})",
            # The client files results under one dataset unless this tells them apart.
            dataset_config=f"{row['test']} ({_condition(row)})",
            metric_type=metric,
            metric_name=title,
            metric_value=round(row[metric], 2),
        )
        for row in scores
        for metric, title in METRICS.items()
        if row["model"] == "robust" and metric in row
    ]


def _comparisons(scores: list[dict[str, Any]]) -> list[list[str]]:
    """The cells of the before-and-after table."""
    originals = {(row["test"], _condition(row)): row for row in scores if row["model"] == "original"}
    table = []
    for row in scores:
        if row["model"] == "robust" and METRICS.keys() <= row.keys():
            cells, before = [row["test"], _condition(row)], originals[row["test"], _condition(row)]
            for metric in METRICS:
                old, new = before[metric], row[metric]
                cells += [f"{old:.1f}", f"{new:.1f} ({signed(new - old)})"]
            table.append(cells)
    return table


def _checks(checks: list[dict[str, Any]]) -> list[list[str]]:
    """The cells of the table of failed lines."""

    def cell(row: dict[str, Any]) -> str:
        text = f"{signed(row['drift'])} chrF" if "drift" in row else f"{row['failed']} of {row['lines']}"
        return text if row["outcome"] == "same" else f"**{text}** ({row['outcome']})"

    table = []
    for test, rows in grouped(checks, "test").items():
        for name, own in failing(rows).items():
            cells = {(row["decoding"], row["model"]): cell(row) for row in own}
            counts = [cells.get((how, model), "") for how in DECODINGS for model in ("original", "robust")]
            table.append([test or "probes", name, *counts])
    return table


def _describe(kind: dict[str, Any]) -> list[str]:
    noise = kind.get("noise", "") if is_noised(kind) else ""
    if isinstance(noise, dict):
        noise = ",".join(f"{name}={weight}" for name, weight in noise.items())
    objective = " ".join(kind.get("objective", "").split())
    custom = noise == WITHHELD or (noise and kind.get("noise_like"))
    return [kind.get("name", "main"), objective and f"`{objective}`", "custom" if custom else noise]
