"""`report.html`: one page that needs no network and no script."""

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from robust_mt.evaluation import labels
from robust_mt.evaluation.bootstrap import MIN_DIFFERENT
from robust_mt.evaluation.labels import TITLES, Entry, figure, grouped, signed
from robust_mt.report import plots
from robust_mt.report.verdict import LISTS, WHERE, outcome
from robust_mt.text.languages import language_name

TRAINING_CHARTS = [
    ("Loss", {"loss": "total", "ce": "cross-entropy", "kl": "KL"}),
    ("Validation", {"eval_clean": "clean", "eval_score": "both", "eval_noised": "noised"}),
    ("Noise ratio", {"noise_ratio": "noise ratio"}),
]


def tiles(data: Entry) -> list[Entry]:
    """The verdict's figures at a glance: each model's changes or, for one model, what noise costs it."""
    found = []
    for entry in data["comparisons"] or sorted(data["fragility"], key=lambda entry: entry["kind"]):
        name = "bleu" if "bleu" in entry else "consistency"
        label = WHERE[entry["kind"]].split(" ", 1)[1].removeprefix("the ")
        if entry.get("noise") and entry["kind"] == "synthetic":
            label = f"{entry['noise']} noise"
        detail = f"added to {entry['test']}" if entry["kind"] == "synthetic" else entry["test"]
        if len(data["models"]) > 2:
            label = f"{label}: {entry['model']}"
        if isinstance(entry.get(name), dict):
            # The colour follows the figure on the tile, and shows no gain that the other metric denies.
            tone = outcome(entry) if entry[name]["significant"] else "same"
            found.append({"label": label, "detail": detail, "metric": name, "tone": tone, **entry[name]})
    return found


def point(row: Entry, name: str) -> tuple[float, float, float]:
    """The ratio, the score and its half-width. Clean text's outputs are fully consistent with themselves."""
    return (row["ratio"], 100, 0) if row[name] is None else (row["ratio"], row[name], row[f"{name}_ci"])


def noise_sections(data: Entry, colours: dict[str, str]) -> list[Entry]:
    """For each test set with synthetic noise: a chart for each kind, and the bars that compare the kinds."""
    sections = []
    for test, rows in grouped(data["scores"], "test").items():
        kinds = grouped((row for row in rows if row["ratio"]), "noise")
        if not kinds:
            continue
        name = "consistency" if rows[0]["bleu"] is None else "bleu"
        given = [row for row in rows if not row["ratio"]]
        top = max(score + width for _, score, width in (point(row, name) for row in rows))
        charts, bars = {}, {}
        for kind, noised in {"as given": [], **kinds}.items():
            by_model = grouped(given + noised, "model").items()
            curves = [
                (colours[model], np.array([point(row, name) for row in own])) for model, own in by_model
            ]
            bars[kind] = [(shade, points[bool(noised) :, 1].mean()) for shade, points in curves]
            if noised:
                charts[kind] = plots.ratio_chart(curves, TITLES[name], top)
        sections.append(
            {"test": test, "metric": TITLES[name], "top": top or 1, "charts": charts, "bars": bars}
        )
    return sections


def training_charts(training: Entry) -> list[Entry]:
    charts, stages = [], training["stages"] or []
    logged = {key for stage in stages for entry in stage["history"] for key in entry}
    for title, names in TRAINING_CHARTS:
        keys = {key: shade for key, shade in zip(names, plots.COLOURS, strict=False) if key in logged}
        if keys:
            axis = TITLES.get(training["metric"], "Loss") if title == "Validation" else title
            legend = {names[key]: shade for key, shade in keys.items() if len(names) > 1}
            charts.append(
                {"title": title, "legend": legend, "image": plots.training_chart(stages, keys, axis)}
            )
    return charts


def number(value: float | None, pattern: str = ".1f") -> str:
    return "–" if value is None else format(value, pattern)


def render_page(data: Entry, examples: list[Entry]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {each.__name__: each for each in (number, figure, signed, language_name, grouped)}
    colours = {model: plots.colour(index, len(data["models"])) for index, model in enumerate(data["models"])}
    return environment.get_template("report.html.j2").render(
        data,
        labels=labels,
        plots=plots,
        lists=LISTS,
        min_different=MIN_DIFFERENT,
        colours=colours,
        tiles=tiles(data),
        noise_sections=noise_sections(data, colours),
        training_charts=training_charts(data["training"]) if data["training"] else [],
        examples=examples,
    )
