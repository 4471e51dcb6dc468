"""The result of an evaluation, as rows, words, a table for the terminal and files."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robust_mt import __version__
from robust_mt.errors import RobustMTError
from robust_mt.evaluation.bootstrap import SAMPLES
from robust_mt.evaluation.checks.results import direction_name, judge_trials
from robust_mt.evaluation.evidence import Evidence
from robust_mt.evaluation.labels import TITLES, Entry, condition_label, figure, grouped, signed
from robust_mt.evaluation.metrics import ExtraMetric
from robust_mt.evaluation.scoring import comparisons, fragility, gaps, score_row, score_test
from robust_mt.files import write_text
from robust_mt.layout import REPORT, REPORT_PAGE
from robust_mt.report.cautions import cautions
from robust_mt.report.examples import find_examples
from robust_mt.report.folder import GENERATOR, Layout, check_folder, write_outputs
from robust_mt.report.page import render_page
from robust_mt.report.verdict import LISTS, judge

FORMAT_VERSION = 1


@dataclass(repr=False)
class Report:
    """`data` is the content of `report.json`. It holds no sentence of the test sets, so it can be shared."""

    data: Entry
    examples: list[Entry]
    files: dict[str, list[str]]

    @property
    def scores(self) -> list[Entry]:
        """A row for each model, test set, noise kind and ratio. Ratio 0 is the text as given."""
        return self.data["scores"]

    @property
    def passed(self) -> bool:
        """The gate: whether no later system is significantly worse than the first, in a score or a check."""
        if not self.data["decisions"]:
            raise RobustMTError("The gate needs a report that checks two systems or more.")
        return "reject" not in self.data["decisions"].values()

    @property
    def verdict(self) -> str:
        """The conclusion in plain words, with the figures behind it."""
        lines = list(self.data["headlines"])
        for key, title in LISTS.items():
            if self.data[key] and self.data["decisions"]:
                lines.append(f"{title}:")
            lines += [f"- {finding}" for finding in self.data[key]]
        return "\n".join(lines)

    def table(self) -> str:
        """One line for each condition and model."""
        known = (*TITLES, *self.data["settings"]["metrics"])
        names = [name for name in known if any(row[name] is not None for row in self.scores)]
        several = len(self.data["models"]) > 1
        lines = [["Test", "Noise", *["Model"] * several, *(TITLES.get(name, name) for name in names)]]
        for (test, *noise), rows in grouped(self.scores, "test", "noise", "ratio").items():
            for number, row in enumerate(rows):
                heading = ["", ""] if number else [test, condition_label(*noise)]
                lines.append([*heading, *[row["model"]] * several, *(cell(row, name) for name in names)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        if several:
            text.append(f"In brackets: the change from {self.data['models'][0]}; * marks a significant one.")
        return "\n".join(text)

    def save(self, output_dir: str | Path) -> None:
        """Write `outputs/`, `report.html` and last `report.json`. It replaces only a report's files."""
        folder = Path(output_dir)
        check_folder(folder, with_training=self.data["training"] is not None)
        page = render_page(self.data, self.examples)
        write_outputs(folder, self.files)
        write_text(folder / REPORT_PAGE, page)
        write_text(folder / REPORT, json.dumps(self.data, indent=2, ensure_ascii=False) + "\n")

    def __str__(self) -> str:
        notes = (f"Note: {caution}" for caution in self.data["cautions"])
        return "\n".join([self.table(), "", self.verdict, *notes])


class SavedReport(Report):
    """A finished run's report, read back. Its examples and translations stay in the files."""

    def __init__(self, folder: Path, data: Entry) -> None:
        if "checks" not in data:
            data = {"checks": [], "decisions": {}, "worse": [], "better": [], **data}
            data["cautions"].append(f"This report ran no checks. Delete {REPORT} to get one that does.")
            for row in data["scores"]:
                row["direction"] = direction_name(data["source_lang"], data["target_lang"])
        super().__init__(data, [], {})
        self.folder = folder

    def save(self, output_dir: str | Path) -> None:
        if Path(output_dir).resolve() == self.folder.resolve():
            return
        check_folder(Path(output_dir), with_training=True)
        shutil.copytree(self.folder / "outputs", Path(output_dir, "outputs"), dirs_exist_ok=True)
        for name in (REPORT_PAGE, REPORT):
            shutil.copy(self.folder / name, output_dir)


def cell(row: Entry, name: str) -> str:
    if row[name] is None:
        return "    -"
    score, change = figure(row[name], name).rjust(5), row.get(f"{name}_change")
    return score if change is None else f"{score} ({signed(change, name)}{'*' * row[f'{name}_significant']})"


def make_report(
    evidence: Evidence, extras: Sequence[ExtraMetric] = (), training: Mapping[str, Any] | None = None
) -> Report:
    tests, source, target = evidence.tests, evidence.source_lang, evidence.target_lang
    conditions = [condition for test in tests for condition in test.conditions]
    models, metrics = list(conditions[0].outputs), [metric.name for metric in extras]
    signatures = {test: score_test(test, target, extras) for test in tests}
    results, layout = judge_trials(evidence.trials), Layout(tests)
    data: Entry = {
        "models": models,
        "source_lang": source,
        "target_lang": target,
        "settings": evidence.settings | {"metrics": metrics, "bootstrap_samples": SAMPLES},
        "tests": [
            test.summary() | {"signatures": signatures[test], "reference_files": layout.references[test]}
            for test in tests
        ],
        "scores": [
            {"model": model, "direction": direction_name(source, target)}
            | score_row(each, model, metrics)
            | {"source_file": layout.sources[each], "output_file": layout.outputs[each][model]}
            for model in models
            for each in conditions
        ],
        "checks": [result.row() for result in results],
        "comparisons": list(comparisons(tests)),
        "fragility": [entry for test in tests for entry in fragility(test)],
        "gaps": [entry for test in tests if test.twin for entry in gaps(test, test.twin)],
        "analyses": evidence.analyses,
        "training": training and {k: training.get(k) for k in ("outcome", "delivered", "metric", "stages")},
    }
    head = {"generator": GENERATOR, "version": __version__, "format_version": FORMAT_VERSION}
    data = {**head, **judge(data), "cautions": list(cautions(data)), **data}
    # JSON has no NaN, which a further metric or a training log may hold.
    data = json.loads(json.dumps(data), parse_constant=lambda _: None)
    return Report(data, find_examples(conditions, results, target), layout.files)
