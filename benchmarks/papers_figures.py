"""The tables and the plots of `papers.py`, from its reports."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from robust_mt.files import write_text
from robust_mt.report.plots import density
from robust_mt.report.report import cell

Report = dict[str, Any]

ANALYSES = {
    "ssr_distance": "SSR distance",
    "ssr_relative": "Relative",
    "confidence_clean": "Confidence, clean",
    "confidence_noisy": "Noised",
}


def rows_of(report: Report, model: str) -> list[dict[str, Any]]:
    return [row for row in report["scores"] if row["model"] == model]


def analysis_of(report: Report, model: str) -> dict[str, Any]:
    return next(entry for entry in report["analyses"] if entry["model"] == model)


def conditions(report: Report) -> list[str]:
    rows = rows_of(report, report["models"][0])
    return [f"`{row['noise']}` {row['ratio']:g}" if row["ratio"] else "Clean" for row in rows]


def mean_bleu(seeds: Sequence[Report], model: str) -> np.ndarray:
    return np.mean([[row["bleu"] for row in rows_of(report, model)] for report in seeds], axis=0)


def markdown(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [head, ["---"] * len(head), *rows])


def analyses(seeds: Sequence[Report], model: str) -> list[str]:
    return [f"{np.mean([analysis_of(report, model)[key] for report in seeds]):.2f}" for key in ANALYSES]


def main_table(against_plain: Sequence[Report], against_indisc: Sequence[Report]) -> str:
    """Each seed's BLEU, marked where it differs from plain's (*) and indisc's (†), and the mean analyses."""

    def bleu(model: str, position: int) -> str:
        cells = []
        for first, second in zip(against_plain, against_indisc, strict=True):
            row = rows_of(second, model)[position]
            (twin,) = (other for other in rows_of(first, model) if other["ratio"] == row["ratio"])
            marks = "\\*" * bool(twin["bleu_significant"]) + "†" * bool(row["bleu_significant"])
            cells.append(f"{row['bleu']:.1f}{marks}")
        return " / ".join(cells)

    titles = conditions(against_indisc[0])
    rows = (
        [model, *(bleu(model, n) for n in range(len(titles))), *analyses(against_indisc, model)]
        for model in against_plain[0]["models"]
    )
    return markdown(["", *titles, *ANALYSES.values()], rows)


def ratio_table(seeds: Sequence[Report]) -> str:
    rows = ([model, *(f"{bleu:.1f}" for bleu in mean_bleu(seeds, model))] for model in seeds[0]["models"])
    return markdown(["", *conditions(seeds[0])], rows)


def change_table(report: Report, analysed: bool = False) -> str:
    """BLEU in each condition, with its change from the first model's."""
    rows = (
        [model, *(cell(row, "bleu").strip().replace("*", "\\*") for row in rows_of(report, model))]
        + analyses([report], model) * analysed
        for model in report["models"]
    )
    return markdown(["", *conditions(report), *list(ANALYSES.values()) * analysed], rows)


def by_order(stages: Report) -> dict[str, np.ndarray]:
    """For each order, a row of BLEU scores for each K. K = 0 is the base model."""
    base, *checkpoints = stages["models"]
    orders: dict[str, list[np.ndarray]] = {}
    for name in checkpoints:
        orders.setdefault(name.split()[0], [mean_bleu([stages], base)]).append(mean_bleu([stages], name))
    return {order: np.array(rows) for order, rows in orders.items()}


def stage_table(stages: Report) -> str:
    orders = by_order(stages)
    rows = [
        [f"{order}, {title}", *(f"{bleu:.1f}" for bleu in scores[:, position])]
        for position, title in enumerate(conditions(stages))
        for order, scores in orders.items()
    ]
    return markdown(["K", *map(str, range(len(rows[0]) - 1))], rows)


def plots(against_plain: Sequence[Report], against_indisc: Sequence[Report], stages: Report) -> Figure:
    figure = Figure(figsize=(10, 7), layout="constrained")
    (by_ratio, by_distance), by_stage = figure.subplots(2, 2)
    ratios = [row["ratio"] for row in rows_of(against_plain[0], "plain")]
    models = against_plain[0]["models"]
    distances = {m: np.concatenate([analysis_of(r, m)["distances"] for r in against_indisc]) for m in models}
    grid = np.linspace(0, np.quantile(distances["plain"], 0.99), 200)
    for model in models:
        by_ratio.plot(ratios, mean_bleu(against_plain, model), marker="o", markersize=3, label=model)
        by_distance.plot(grid, density(distances[model], grid), label=model)
    by_ratio.set(xlabel="Noise ratio", ylabel="BLEU", xticks=ratios)
    by_distance.set(xlabel="SSR distance", ylabel="Density")
    for position, (axes, title) in enumerate(zip(by_stage, conditions(stages), strict=True)):
        for order, scores in by_order(stages).items():
            axes.plot(scores[:, position], marker="o", markersize=3, label=order)
        axes.set(xlabel="K", ylabel="BLEU", title=title.replace("`", ""))
    for axes in figure.axes:
        axes.legend(fontsize=8)
    return figure


def write_figures(reports: dict[str, Report], folder: Path) -> str:
    *seeds, beams = (
        [report for name, report in reports.items() if name.startswith(kind)]
        for kind in ("against-plain", "against-indisc", "beams")
    )
    plots(*seeds, reports["stages"]).savefig(folder / "plots.png", dpi=90)
    changes = "In brackets, the change from the first row; \\* marks a significant one."
    tables = {
        "Methods: BLEU of each seed. \\* differs significantly from plain, † from indisc.": main_table(
            *seeds
        ),
        "BLEU against the noise ratio, the mean of the seeds.": ratio_table(seeds[0]),
        "With five beams, the mean of the seeds.": ratio_table(beams),
        f"Ablations. {changes}": change_table(reports["ablations"], analysed=True),
        f"From scratch. {changes}": change_table(reports["from-scratch"], analysed=True),
        f"Training noise against test noise. {changes}": change_table(reports["kinds-of-noise"]),
        "BLEU after each stage.": stage_table(reports["stages"]),
        f"The default recipe. {changes}": change_table(reports["default-recipe"]),
    }
    text = "\n".join(f"{caption}\n\n{table}\n" for caption, table in tables.items())
    write_text(folder / "tables.md", text)
    return text
