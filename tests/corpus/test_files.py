import bz2
import gzip
import io
import json
import lzma
import os
import random
from pathlib import Path

import pyarrow as pa
import pytest

from robust_mt.cli import main
from robust_mt.corpus.lines import read_lines
from robust_mt.corpus.reading import read_corpus
from robust_mt.errors import RobustMTError
from tests.corpus.reading import PAIRS, lines, read, refusal, rows, scratch, tsv  # noqa: F401

INPUTS = Path(__file__).parent / "inputs"
CASES = json.loads((INPUTS / "cases.json").read_bytes())
MEMORIES = {"memory.tmx": "TMX", "job.sdlxliff": "XLIFF", "messages.po": "gettext"}
SOURCES, TARGETS = zip(*PAIRS, strict=True)
COMPRESSORS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.fixture
def corpus():
    Path("corpus.en").write_bytes(lines(SOURCES))
    Path("corpus.de").write_bytes(lines(TARGETS))


@pytest.mark.parametrize("name", sorted(CASES.keys() - {"moses", "bpe"}))
def test_the_command_reads_files_as_users_bring_them(name, monkeypatch, capsys):
    case = CASES[name]
    monkeypatch.chdir(INPUTS)
    status = main(["data", name, "--source-lang", "en", "--target-lang", "de", *case["args"]])
    out, err = capsys.readouterr()
    if name in MEMORIES:
        assert (status, out) == (1, "") and name in err and MEMORIES[name] in err
    elif "error_mentions" in case and (status or "pairs" not in case):
        assert (status, out) == (1, "")
        assert all(word in err for word in case["error_mentions"])
    else:
        records = [json.loads(line) for line in out.splitlines()]
        assert (status, [[each["source"], each.get("target")] for each in records]) == (0, case["pairs"])
        assert f": {len(records)} " in err


def test_lines_end_at_lf_or_crlf_only():
    rng = random.Random(0)
    texts = [
        "".join(rng.choices("ab ü😀\r\x0b\x0c\x85\u2028", k=rng.randrange(40))) + "." for _ in range(2000)
    ]
    stream = io.BytesIO(("\ufeff" + "".join(text + rng.choice(["\n", "\r\n"]) for text in texts)).encode())
    assert list(read_lines(stream, "x")) == texts
    assert not stream.closed


def test_a_line_is_handed_over_before_the_next_arrives():
    reader, writer = os.pipe()
    with open(reader, "rb") as stream, open(writer, "wb", buffering=0) as sink:  # noqa: PTH123
        sink.write(b"first\rline\n")
        assert next(read_lines(stream, "stdin")) == "first\rline"


@pytest.mark.parametrize("end", ["", "\r", "\r\n"])
def test_cr_ends_lines_where_nothing_else_does(end):
    Path("mac.txt").write_bytes(f"one\r\rtwo{end}".encode())
    assert read_corpus("mac.txt").line_numbers.tolist() == [1, 3]


def piped(content):
    reader, writer = os.pipe()
    os.write(writer, content)
    os.close(writer)
    with open(reader, "rb") as stream:  # noqa: PTH123
        return list(read_lines(stream, "standard input"))


def test_a_pipe_is_read_as_a_file_is():
    assert piped(b"one\r\rtwo\r") == piped(b"one\r\rtwo\n") == ["one", "", "two"]
    assert piped(b"one\rline\n") == ["one\rline"]
    assert piped(b"a\rb\rc\nd\n") == ["a\rb\rc", "d"]
    assert piped(b"\n") == [""] and piped(b"") == []


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("text", ["Hi\nthere\n", "Привет\nмир\n"])
def test_wide_text_never_passes_for_utf8(text, encoding):
    with pytest.raises(RobustMTError, match=r"line 1: .*--encoding"):
        piped(text.encode(encoding))
    assert list(read_lines(io.BytesIO(text.encode(encoding)), "x", encoding)) == text.split()


@pytest.mark.parametrize("suffix", ["en", "txt", "tsv", "csv"])
@pytest.mark.parametrize(
    ("content", "kind"),
    [
        *(((INPUTS / name).read_bytes(), kind) for name, kind in MEMORIES.items()),
        ((INPUTS / "news.en.sgml").read_bytes(), "markup"),
        (b"<url>http://example.org</url>\n<title>A talk</title>\nHello.\nThanks.\nBye.\n", "markup"),
        (b"<resources><string>Save</string></resources>", "markup"),
        (b"1\n00:00:01,000 --> 00:00:02,000\nHello.\n", "subtitle"),
        (b"| en | de |\n| --- | --- |\n| Yes | Ja |\n", "document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_markup_is_refused_whatever_the_file_is_called(corpus, suffix, content, kind):
    Path(f"x.{suffix}").write_bytes(content)
    assert kind in refusal(f"x.{suffix}")
    assert kind in refusal(f"x.{suffix},corpus.de")


def test_strings_with_tags_are_text():
    texts = ["<b>Save</b>", "<p>Saved <x id='1'/> files.</p>", "<user> thanks <url>", "<0>Undo</0>", "<br>"]
    Path("ui.en").write_bytes(lines(texts))
    assert read("ui.en") == [[text] for text in texts]


def test_a_wrong_encoding_is_named_with_its_line():
    with pytest.raises(RobustMTError, match=r"old\.de, line 5001: .*--encoding"):
        list(read_lines(io.BytesIO(b"gut\n" * 5000 + b"f\xe4hrt\n"), "old.de"))
    assert "Unknown --encoding" in refusal(INPUTS / "legacy", encoding="klingon")


def test_skipped_pairs_are_counted():
    assert (
        read_corpus(INPUTS / "gaps", "en", "de").describe() == "gaps: 2 pairs; 3 skipped with an empty side"
    )


@pytest.mark.parametrize("languages", [("en", "de"), ("en_XX", "de_DE"), ("eng_Latn", "deu_Latn")])
def test_a_prefix_takes_any_spelling_of_the_languages(corpus, languages):
    assert read("corpus", *languages) == PAIRS


def test_paths_give_source_text_pairs_or_several_references(corpus):
    Path("other.txt").write_bytes(lines("xyz"))
    assert read("corpus.en,corpus.de", None, None) == PAIRS
    alone = read_corpus("corpus.en")
    assert (rows(alone), alone.references) == ([[source] for source in SOURCES], [])
    several = read_corpus(f"corpus.en,corpus.de,{Path('other.txt').resolve()}")
    assert rows(several) == [[*pair, other] for pair, other in zip(PAIRS, "xyz", strict=True)]
    assert several.references == ["target", "target_2"]
    assert several.describe() == "corpus.en+corpus.de+other.txt: 3 pairs with 2 references"


def test_a_comma_in_a_folders_name_is_no_separator():
    Path("a, b").mkdir()
    Path("a, b/pairs.tsv").write_bytes(tsv(PAIRS))
    assert read("a, b/pairs.tsv") == PAIRS


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_compressed_files_are_read_and_cut_ones_refused(suffix):
    for language, texts in ("en", SOURCES), ("de", TARGETS):
        Path(f"c.{language}{suffix}").write_bytes(COMPRESSORS[suffix](lines(texts)))
    assert read("c") == PAIRS
    Path(f"cut.tsv{suffix}").write_bytes(COMPRESSORS[suffix](tsv(PAIRS * 50))[:-12])
    assert "cut short" in refusal(f"cut.tsv{suffix}")


def test_blank_lines_at_the_end_of_one_side_shift_nothing(corpus):
    Path("corpus.de").write_bytes(lines([*TARGETS, "", " "]))
    assert read("corpus") == PAIRS


def test_unequal_files_are_refused_even_when_only_the_start_is_wanted():
    assert "has 12" in refusal(INPUTS / "uneven", max_pairs=2)


def test_a_pipe_is_read_once():
    reader, writer = os.pipe()
    os.write(writer, tsv(PAIRS))
    os.close(writer)
    assert read(f"/dev/fd/{reader}") == PAIRS
    os.close(reader)


@pytest.mark.parametrize(
    ("arguments", "mentions"),
    [
        (["corpsu"], "no such file or folder, and no pair of files corpsu.en and corpsu.de"),
        (["data/train.tsv"], "no such file"),
        (["folder/train"], "folder/train.en"),
        (["../nowhere/train"], "no such file"),
        (["corpus", "en", "fr"], "no such file: corpus.fr (found corpus.de, corpus.en)"),
        (["corpus", None, None], "--source-lang and --target-lang"),
        (["corpus.en,corpus.ed"], "corpus.ed: no such file"),
        (["corpus.de,corpus.en"], "SOURCE,TARGET"),
        (["folder"], "no dataset"),
        (["memory.tmx"], ".tmx files are not read"),
        (["empty.txt"], "no text"),
        ([""], "empty"),
    ],
)
def test_a_mistake_is_named_without_asking_the_hub(corpus, monkeypatch, arguments, mentions):
    monkeypatch.delattr("robust_mt.corpus.hub.latest_revision")
    Path("folder").mkdir()
    Path("memory.tmx").write_bytes(b"<tmx>\n</tmx>\n")
    Path("empty.txt").touch()
    assert mentions in refusal(*arguments)


def test_published_sets_read_as_a_plain_split_reads_them(corpora):
    def plain(path):
        return [line.strip() for line in path.read_bytes().decode().removesuffix("\n").split("\n")]

    for prefix, target in ("ntrex/test", "zh"), ("ntrex/test", "de"), ("news/valid.en-de", "de"):
        sides = [plain(corpora / f"{prefix}.{language}") for language in ("en", target)]
        assert read(corpora / prefix, "en", target) == [list(pair) for pair in zip(*sides, strict=True)]
    rocs = read(f"{corpora}/rocs-dev/raw.en,{corpora}/rocs-dev/ref.de")
    assert [target for _, target in rocs] == plain(corpora / "rocs-dev/ref.de")
    mtnt = corpora / "mtnt-dev/valid.en-fr.tsv"
    cells = [[cell.strip() for cell in line.split("\t")[1:]] for line in plain(mtnt)]
    expected = [pair for pair in cells if len(pair) == 2 and all(pair)]
    assert read(mtnt, "en", "fr") == read(mtnt, columns="2,3") == expected
