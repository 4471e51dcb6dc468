"""What the tests of the corpus readers share."""

import datasets
import pytest

from robust_mt.corpus.reading import read_corpus
from robust_mt.errors import RobustMTError

PAIRS = [
    ["The train leaves at nine.", "Der Zug fährt um neun ab."],
    ['He said "hi", then left.', 'Er sagte "hallo"; dann ging er.'],
    ["NA", "007"],
]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """An empty working folder and an empty cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


def rows(corpus):
    return [list(row.values()) for row in corpus.pairs.to_list()]


def read(data, source_lang="en", target_lang="de", **options):
    return rows(read_corpus(data, source_lang, target_lang, **options))


def refusal(*args, **options):
    with pytest.raises(RobustMTError) as error:
        read(*args, **options)
    return str(error.value)


def lines(texts):
    return "".join(f"{text}\n" for text in texts).encode()


def tsv(table):
    return lines("\t".join(row) for row in table)
