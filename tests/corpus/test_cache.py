import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pytest

from robust_mt.corpus import cache, sources
from robust_mt.corpus.reading import read_corpus
from tests.corpus.reading import PAIRS, lines, read, refusal, scratch, tsv  # noqa: F401


@pytest.fixture
def table():
    path = Path("t.tsv")
    path.write_bytes(tsv([*PAIRS, ["alone", ""]]))
    return path


@pytest.fixture
def parses(monkeypatch):
    """The paths that have been parsed."""
    paths, read_file = [], sources.read_file
    monkeypatch.setattr(
        sources, "read_file", lambda path, *rest: paths.append(path) or read_file(path, *rest)
    )
    return paths


def test_a_second_start_parses_nothing_and_reuses_mapped_results(table, parses):
    first, second = read_corpus(table), read_corpus(table)
    assert len(parses) == 1
    assert second.describe() == first.describe() == "t.tsv: 3 pairs; 1 skipped with an empty side"
    files = [corpus.pairs.map(dict).cache_files for corpus in (first, second)]
    assert files[0] == files[1] != []


def test_an_edit_that_keeps_size_and_time_is_noticed(table):
    before, stat = read_corpus(table), table.stat()
    table.write_bytes(table.read_bytes().replace(b"nine", b"five"))
    os.utime(table, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = read_corpus(table)
    assert after.pairs[0]["source"] == "The train leaves at five."
    assert after.fingerprint != before.fingerprint
    assert before.pairs[0]["source"] == PAIRS[0][0]


def test_the_fingerprint_follows_the_texts_alone(table):
    fingerprint = read_corpus(table).fingerprint
    assert read_corpus(table, columns="2,1").fingerprint != fingerprint
    assert read_corpus(table, max_pairs=2).fingerprint != fingerprint
    assert read_corpus([text for pair in PAIRS for text in pair]).fingerprint != fingerprint
    assert read_corpus(table.rename("moved.tsv")).fingerprint == read_corpus(PAIRS).fingerprint == fingerprint


def test_a_file_that_changes_while_it_is_read_is_not_cached(table, monkeypatch):
    original, read_file = table.read_bytes(), sources.read_file
    with monkeypatch.context() as patch:
        patch.setattr(sources, "read_file", lambda *args: table.write_bytes(b"a\tb\n") and read_file(*args))
        assert "changed while it was read" in refusal(table)
    table.write_bytes(original)
    assert read(table) == PAIRS
    assert not list(Path("cache").rglob("*.partial"))


@pytest.mark.parametrize("pattern", ["*.arrow", "*.json"])
def test_a_damaged_cache_is_rebuilt(table, pattern):
    read(table)
    (file,) = Path("cache").rglob(pattern)
    file.write_bytes(file.read_bytes()[:20])
    assert read(table) == PAIRS


def test_an_unwritable_cache_is_named(table):
    Path("cache").touch()
    assert "HF_DATASETS_CACHE" in refusal(table)


def test_readers_that_start_together_parse_once(table, parses):
    table.write_bytes(tsv(PAIRS * 3000))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, [table] * 4)) == [PAIRS * 3000] * 4
    assert len(parses) == 1


def test_memory_does_not_grow_with_the_corpus(monkeypatch):
    monkeypatch.setattr(cache, "BATCH_ROWS", 500)

    def peak(count):
        Path("big.en").write_bytes(lines(f"sentence {n} " * 10 for n in range(count)))
        tracemalloc.start()
        corpus = read_corpus("big.en,big.en")
        _, python_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert len(corpus.pairs) == count
        return python_bytes + pa.total_allocated_bytes() - arrow_bytes

    arrow_bytes = pa.total_allocated_bytes()
    assert peak(20_000) < 1.5 * peak(2_000)


def test_each_text_knows_its_file_and_line_in_the_cache_too():
    Path("c.en").write_bytes(lines(["One.", "", "Three."]))
    Path("c.de").write_bytes(lines(["Eins.", "Zwei.", "Drei."]))
    Path("t.csv").write_bytes(b'Title\n\nen,de\n"One.\n",Eins.\n\nThree.,Drei.\n')
    Path("t.jsonl").write_bytes(b'\n{"en": "One.", "de": "Eins."}\n\n{"en": "Three.", "de": "Drei."}\n')
    Path("t.json").write_bytes(b'[\n{"en": "One.",\n"de": "Eins."},\n\n{"en": "Three.", "de": "Drei."}]')
    for _ in "parsed", "cached":
        corpora = [read_corpus(name, "en", "de") for name in ("c", "t.csv", "t.jsonl", "t.json")]
        assert len({corpus.fingerprint for corpus in corpora}) == 1
        assert [corpus.line_numbers.tolist() for corpus in corpora] == [[1, 3], [4, 7], [2, 4], [2, 5]]
        assert [corpora[0].where(1), corpora[0].where(1, "target")] == ["c.en, line 3", "c.de, line 3"]
        assert corpora[1].where(0, "target") == "t.csv, line 4"
    assert read_corpus(corpora[1], max_pairs=1).line_numbers.tolist() == [4]
    assert read_corpus([("", "x"), ("a", "b")]).where(0) == "data, row 2"


def test_rows_of_a_folder_name_their_own_shard():
    Path("set").mkdir()
    for shard in "01":
        Path(f"set/train-{shard}.tsv").write_bytes(tsv([["en", "de"], *PAIRS]))
    corpus = read_corpus("set", "en", "de")
    assert [corpus.where(2), corpus.where(3)] == ["train-0.tsv, line 4", "train-1.tsv, line 2"]


def test_what_other_readers_cached_is_read_again(table, parses, monkeypatch):
    read(table)
    monkeypatch.setattr(cache, "_readers", lambda: ["the same version", "other code"])
    read(table)
    assert len(parses) == 2
