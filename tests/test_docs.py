"""The manual's Python examples run, on tiny models, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs import make_settings
from robust_mt.config.recipe import load_recipe
from tests.toy import toy_pairs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL), 1)
}


def run_example(code, tiny_model):
    for seed, (corpus, size) in enumerate([("corpus", 60), ("valid", 4), ("test", 4)]):
        for language, lines in zip(("en", "de"), zip(*toy_pairs(size, seed), strict=True), strict=True):
            Path(f"{corpus}.{language}").write_text("\n".join(lines), "utf-8")
    code = re.sub(r"tokens=\d+_000", "tokens=500", code)
    for real, tiny in ("Helsinki-NLP/opus-mt-en-de", "marian"), ("google-t5/t5-small", "t5"):
        code = code.replace(f'"{real}"', repr(str(tiny_model(tiny))))
    exec(code, {"__name__": "example"})


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tiny_model, tmp_path, monkeypatch, registries_restored):
    monkeypatch.chdir(tmp_path)
    run_example(EXAMPLES[name], tiny_model)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_manual_gives_the_default_recipes_objective():
    assert load_recipe().values["objective"] in (ROOT / "docs" / "methods.md").read_text("utf-8")


def test_the_reference_of_settings_is_current():
    assert make_settings.PAGE.read_text("utf-8") == make_settings.page(), "Run: python docs/make_settings.py"
