"""The report's charts, as SVG images. Titles and legends are left to the page, so no user's text is drawn."""

from base64 import b64encode
from collections.abc import Sequence
from io import BytesIO
from itertools import accumulate
from typing import Any, cast

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

# Told apart with any kind of colour blindness. The first model, which the others are compared with, is grey.
COLOURS = ["#6b7686", "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b58900", "#56b4e9"]
INK, RULE = "#57606c", "#e3e6ea"


def colour(index: int, count: int) -> str:
    return COLOURS[1] if count == 1 else COLOURS[index % len(COLOURS)]


def new_axes(x_label: str, y_label: str) -> Axes:
    # Fixed margins: automatic layout would draw every figure twice.
    axes = Figure(figsize=(3.9, 2.7)).add_axes((0.18, 0.18, 0.78, 0.77))
    axes.set_xlabel(x_label, color=INK, fontsize=10)
    axes.set_ylabel(y_label, color=INK, fontsize=10)
    axes.tick_params(colors=INK, labelsize=9, length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(INK)
    axes.grid(axis="y", color=RULE)
    axes.set_axisbelow(True)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return axes


def image(axes: Axes) -> str:
    svg = BytesIO()
    # The salt makes the same report the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "robust-mt"}):
        cast(Figure, axes.figure).savefig(
            svg, format="svg", transparent=True, metadata=dict.fromkeys(["Date", "Creator"])
        )
    return "data:image/svg+xml;base64," + b64encode(svg.getvalue()).decode()


def ratio_chart(curves: Sequence[tuple[str, np.ndarray]], title: str, top: float) -> str:
    """Each curve is a colour and rows of (ratio, score, half-width of its interval)."""
    axes = new_axes("Noise ratio", title)
    for shade, points in curves:
        ratios, scores, widths = points.T
        axes.fill_between(ratios, scores - widths, scores + widths, color=shade, alpha=0.12, linewidth=0)
        axes.plot(ratios, scores, color=shade, marker="o", markersize=4, linewidth=2, clip_on=False)
    if len(ratios) <= 6:
        axes.set_xticks(ratios)
    axes.xaxis.set_major_formatter(lambda ratio, _: f"{100 * ratio:g}%")
    axes.set_ylim(0, max(top * 1.08, 1))
    return image(axes)


def density(values: Sequence[float], grid: np.ndarray) -> np.ndarray:
    """A Gaussian kernel with Scott's bandwidth, mirrored at zero, since no distance is negative."""
    width = max(float(np.std(values)) * len(values) ** -0.2, grid[1])
    offsets = (grid[:, None] - np.concatenate([values, np.negative(values)])) / width
    return np.exp(-(offsets**2) / 2).sum(axis=1) / (len(values) * width * np.sqrt(2 * np.pi))


def density_chart(analyses: Sequence[dict[str, Any]], colours: dict[str, str]) -> str:
    axes = new_axes("SSR distance", "Density")
    grid = np.linspace(0, max(max(row["distances"]) for row in analyses) * 1.1 or 1, 120)
    for row in analyses:
        shade, heights = colours[row["model"]], density(row["distances"], grid)
        axes.fill_between(grid, heights, color=shade, alpha=0.15, linewidth=0)
        axes.plot(grid, heights, color=shade, linewidth=2)
    axes.set(xlim=(0, grid[-1]), ylim=(0, None))
    return image(axes)


def pca_chart(shade: str, clean: Sequence[Sequence[float]], noisy: Sequence[Sequence[float]]) -> str:
    axes = new_axes("First component", "Second component")
    ends = np.array([clean, noisy])
    # One path with gaps is much lighter than a line for each sentence.
    path = np.concatenate([ends, np.full_like(ends[:1], np.nan)]).transpose(1, 0, 2).reshape(-1, 2)
    axes.plot(*path.T, color=shade, alpha=0.35, linewidth=0.7)
    axes.plot(*ends[0].T, "o", color=shade, markersize=3, markeredgewidth=0)
    axes.plot(*ends[1].T, "o", color=shade, markersize=3, markerfacecolor="white", markeredgewidth=0.7)
    axes.grid(False)
    return image(axes)


def training_chart(stages: Sequence[dict[str, Any]], keys: dict[str, str], title: str) -> str:
    """The logged values that `keys` gives colours for, with the stages laid end to end."""
    axes = new_axes("Step", title)
    starts = [0, *accumulate(stage["steps"] for stage in stages)]
    for number, (stage, start) in enumerate(zip(stages, starts, strict=False)):
        if number % 2:
            axes.axvspan(start, starts[number + 1], color=RULE, alpha=0.45, linewidth=0)
        if number:
            axes.axvline(start, color=INK, linewidth=0.7, linestyle=":")
        for key, shade in keys.items():
            points = {entry["step"]: entry[key] for entry in stage["history"] if entry.get(key) is not None}
            marker = "o" if len(points) < 12 else ""
            axes.plot(
                [start + step for step in points], list(points.values()), color=shade, marker=marker, ms=3
            )
            if key == "eval_score" and (best := stage["best_step"]) in points:
                axes.plot(start + best, points[best], "o", color=shade, markersize=9, markerfacecolor="none")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True))
    axes.set_xlim(left=0)
    return image(axes)
