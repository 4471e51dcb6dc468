from pathlib import Path

import pytest

from robust_mt.cli import main
from robust_mt.corpus.reading import several
from robust_mt.errors import RobustMTError
from tests.corpus.reading import read, refusal, scratch  # noqa: F401


def saved(names):
    for name in names.split():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text("Some text.\n")
    return names.split()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("c.en c.de", "c.en,c.de"),
        ("a.de a.en b.de b.en more.txt", "a.en,a.de b.en,b.de more.txt"),
        ("train.en-de.de train.en-de.en", "train.en-de.en,train.en-de.de"),
        ("c.en_US.gz c.de_DE.gz", "c.en_US.gz,c.de_DE.gz"),
        ("dev_eng_Latn.txt dev_deu_Latn.txt", "dev_eng_Latn.txt,dev_deu_Latn.txt"),
        ("en/train.txt de/train.txt", "en/train.txt,de/train.txt"),
        ("German.txt English.txt", "English.txt,German.txt"),
        ("c.src c.tgt", "c.src,c.tgt"),
        ("c.ref1 c.ref2 c.source", "c.source,c.ref1,c.ref2"),
        ("a.en b.en", "a.en b.en"),
        ("c.en-de.tsv c.de-en.tsv c.en-fr.tsv", "c.en-de.tsv c.de-en.tsv c.en-fr.tsv"),
        ("hr.tsv it.tsv", "hr.tsv it.tsv"),
    ],
)
def test_the_sides_of_a_corpus_are_paired(given, meant):
    assert several(saved(given), "en", "de") == meant.split()


def test_with_no_languages_the_order_decides():
    assert several([Path(name) for name in saved("c.fr c.en")]) == ["c.fr,c.en"]


@pytest.mark.parametrize("given", ["c.en c.de c.fr", "c.en c.fr"])
def test_sides_that_do_not_fit_the_languages_are_refused(given):
    with pytest.raises(RobustMTError, match="SOURCE,TARGET"):
        several(saved(given), "en", "de")


def test_a_target_side_is_not_read_as_source_text():
    for name in saved("ref.de german.txt train.en-de.de"):
        assert f"SOURCE,{name}" in refusal(name)
    for name in saved("raw.en train.de-en.en posts.en-de.txt"):
        assert read(name) == [["Some text."]]


def test_python_lists_of_sides_are_no_separate_corpora():
    assert several([tuple(saved("a.txt b.txt"))], "en", "de") == ["a.txt,b.txt"]
    with pytest.raises(RobustMTError, match="zip"):
        several([["A sentence."] * 20, ["Ein Satz."] * 20])


def test_the_command_pairs_sides(capsys):
    Path("c.en").write_text("Good morning.")
    Path("c.de").write_text("Guten Morgen.")
    assert main(["data", "c.en", "c.de", "--source-lang", "en", "--target-lang", "de"]) == 0
    assert capsys.readouterr().out == '{"source": "Good morning.", "target": "Guten Morgen."}\n'
