"""The tables and the plots of `papers.py`, from its reports."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from robust_mt.evaluation.report import cell
from robust_mt.files import write_text

Report = dict[str, Any]

ANALYSES = {
    "ssr_distance": "SSR distance",
    "ssr_relative": "Relative",
    "confidence_clean": "Confidence, clean",
    "confidence_noisy": "Noised",
}


def rows_of(report: Report, model: str) -> list[dict[str, Any]]:
    return [row for row in report["scores"] if row["model"] == model]


def table(report: Report) -> str:
    """BLEU in each condition, with its change from the first model's, and the paper's analyses."""
    analyses = {entry["model"]: entry for entry in report["analyses"]}
    conditions = rows_of(report, report["models"][0])
    head = ["", *(f"{c['noise']} {c['ratio']:g}" if c["ratio"] else "Clean" for c in conditions)]
    head += ANALYSES.values()
    lines = [head, ["---"] * len(head)]
    for model in report["models"]:
        values = (analyses.get(model, {}).get(key) for key in ANALYSES)
        lines.append([model, *(cell(row, "bleu").strip() for row in rows_of(report, model))])
        lines[-1] += ["-" if value is None else f"{value:.2f}" for value in values]
    analysed = {f"{entry['noise']} {entry['ratio']:g}" for entry in analyses.values()}
    rows = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"{rows}\n\nThe noise in the last four columns: {', '.join(analysed) or 'none'}."


def _draw(axes: Any, curves: dict[str, Iterable[tuple[float, float]]], x_label: str, title: str) -> None:
    for label, points in curves.items():
        x, y = zip(*points, strict=True)
        axes.plot(x, y, marker="o", markersize=3, label=label)
    axes.set(xlabel=x_label, ylabel="BLEU", title=title, xticks=x)
    axes.legend(fontsize=8)


def plots(methods: Report, stages: Report) -> Figure:
    """BLEU against the noise ratio, and against the number of stages for both orders."""
    figure = Figure(figsize=(12, 3.6), layout="constrained")
    by_ratio, *by_stage = figure.subplots(1, 3)
    curves = {m: [(row["ratio"], row["bleu"]) for row in rows_of(methods, m)] for m in methods["models"]}
    _draw(by_ratio, curves, "Noise ratio", "Methods")
    base, *checkpoints = stages["models"]
    for condition, (axes, title) in enumerate(zip(by_stage, ["Clean", "Noised"], strict=True)):
        orders: dict[str, list[tuple[float, float]]] = {}
        for checkpoint in checkpoints:
            order, stage = checkpoint.split()
            points = orders.setdefault(order, [(0, rows_of(stages, base)[condition]["bleu"])])
            points.append((int(stage), rows_of(stages, checkpoint)[condition]["bleu"]))
        _draw(axes, orders, "K", title)
    return figure


def write_figures(reports: dict[str, Report], folder: Path) -> str:
    plots(reports["methods-1"], reports["stages"]).savefig(folder / "plots.png", dpi=100)
    text = "BLEU. In brackets: the change from the first row; * marks a significant one.\n"
    text += "".join(f"\n## {name}\n\n{table(report)}\n" for name, report in reports.items())
    write_text(folder / "tables.md", text)
    return text
