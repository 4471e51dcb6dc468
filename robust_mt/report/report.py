"""The result of an evaluation, as rows, words, a table for the terminal and files."""

import json
import math
import shutil
from pathlib import Path
from typing import Any

from robust_mt import __version__
from robust_mt.evaluation.labels import TITLES, condition_label, signed
from robust_mt.files import write_text
from robust_mt.layout import REPORT, REPORT_PAGE
from robust_mt.report.folder import GENERATOR, check_folder, write_outputs
from robust_mt.report.page import render_page
from robust_mt.report.verdict import judge

FORMAT_VERSION = 1


def finite(value: Any) -> Any:
    """JSON has no NaN, which a further metric or a training log may hold."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


class Report:
    """`data` is the content of `report.json`. It holds no sentence of the test sets, so it can be shared."""

    def __init__(
        self, data: dict[str, Any], examples: list[dict[str, Any]], files: dict[str, list[str]]
    ) -> None:
        head = {"generator": GENERATOR, "version": __version__, "format_version": FORMAT_VERSION}
        words = judge(data)
        self.data = finite({**head, "verdict": " ".join(words["headlines"]), **words, **data})
        self.examples, self.files = examples, files

    @property
    def scores(self) -> list[dict[str, Any]]:
        """A row for each model, test set, noise kind and ratio. Ratio 0 is the text as given."""
        return self.data["scores"]

    @property
    def verdict(self) -> str:
        """The conclusion in plain words, with the figures behind it."""
        return "\n".join([*self.data["headlines"], *(f"- {finding}" for finding in self.data["findings"])])

    def table(self) -> str:
        """One line for each condition and model."""
        names = [name for name in (*TITLES, *self.data["settings"]["metrics"]) if self.measured(name)]
        several = len(self.data["models"]) > 1
        lines = [["Test", "Noise", *["Model"] * several, *(TITLES.get(name, name) for name in names)]]
        per_model = len(self.scores) // len(self.data["models"])
        for position in range(per_model):
            for number, row in enumerate(self.scores[position::per_model]):
                heading = ["", ""] if number else [row["test"], condition_label(row["noise"], row["ratio"])]
                lines.append([*heading, *[row["model"]] * several, *(cell(row, name) for name in names)])
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        text = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
        if several:
            text.append(f"In brackets: the change from {self.data['models'][0]}; * marks a significant one.")
        return "\n".join(text)

    def measured(self, name: str) -> bool:
        return any(row[name] is not None for row in self.scores)

    def save(self, output_dir: str | Path) -> None:
        """Write `outputs/`, `report.html` and last `report.json`. It replaces only a report's files."""
        folder = Path(output_dir)
        check_folder(folder, with_training=self.data["training"] is not None)
        page = render_page(self.data, self.examples)
        write_outputs(folder, self.files)
        write_text(folder / REPORT_PAGE, page)
        write_text(folder / REPORT, json.dumps(self.data, indent=2, ensure_ascii=False) + "\n")

    def __str__(self) -> str:
        cautions = (f"Note: {caution}" for caution in self.data["cautions"])
        return "\n".join([self.table(), "", self.verdict, *cautions])


class SavedReport(Report):
    """A finished run's report, read back. Its examples and translations stay in the files."""

    def __init__(self, folder: Path, data: dict[str, Any]) -> None:
        super().__init__(data, [], {})
        self.folder = folder

    def save(self, output_dir: str | Path) -> None:
        if Path(output_dir).resolve() == self.folder.resolve():
            return
        check_folder(Path(output_dir), with_training=True)
        shutil.copytree(self.folder / "outputs", Path(output_dir, "outputs"), dirs_exist_ok=True)
        for name in (REPORT_PAGE, REPORT):
            shutil.copy(self.folder / name, output_dir)


def cell(row: dict[str, Any], name: str) -> str:
    if row[name] is None:
        return "    -"
    if name not in TITLES:
        return f"{row[name]:.4g}"
    change = row[f"{name}_change"]
    return f"{row[name]:5.1f}" + (
        "" if change is None else f" ({signed(change)}{'*' * row[f'{name}_significant']})"
    )
