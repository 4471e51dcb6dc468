import csv
import io
import json
import random
from pathlib import Path

import datasets
import pytest
import yaml

from robust_mt.corpus.files import TABLES
from robust_mt.corpus.reading import read_corpus
from robust_mt.corpus.records import read_records
from tests.corpus.reading import PAIRS, lines, read, refusal, scratch, tsv  # noqa: F401

NUMBERED = [[str(n), *pair] for n, pair in enumerate(PAIRS)]
SWAPPED = [pair[::-1] for pair in PAIRS]
SOURCES = [pair[:1] for pair in PAIRS]
RECORDS = [{"id": n, "de": target, "en": source} for n, (source, target) in enumerate(PAIRS)]


def sheet(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue().encode()


def saved(name, content):
    Path(name).write_bytes(content)
    return name


SAME_PAIRS = {
    "plain.csv": sheet(PAIRS),
    "semicolons.csv": sheet(PAIRS, delimiter=";"),
    "tabs.csv": sheet(PAIRS, delimiter="\t"),
    "mac.csv": sheet([["en", "de"], *PAIRS], lineterminator="\r"),
    "titles.CSV": b"sep=,\nExported,today\n\n" + sheet([["de", "en"], *SWAPPED]),
    "two-headers.csv": sheet([["Source", "Target"], ["en", "de"], *PAIRS]),
    "pandas.csv": sheet([["", "src", "tgt"], *NUMBERED]),
    "excel.tsv": sheet(PAIRS, delimiter="\t"),
    "all-quoted.tsv": sheet(PAIRS, delimiter="\t", quoting=csv.QUOTE_ALL),
    "ids.tsv": tsv(NUMBERED),
    "scores.tsv": tsv([*pair, "0.93", ""] for pair in PAIRS),
    "joined.tsv": tsv([["en", "de"], PAIRS[0], ["en", "de"], *PAIRS[1:]]),
    "cards.txt": tsv(PAIRS),
    "bars.txt": lines(map(" ||| ".join, PAIRS)),
    "sheet.txt": sheet([["English", "German"], *PAIRS], delimiter=";"),
    "records.txt": lines(map(json.dumps, RECORDS)),
    "dated.tsv": tsv([f"{n} Jan 2024 10:00", *pair] for n, pair in enumerate(PAIRS, 1)),
    "users.tsv": tsv([user, *pair] for user, pair in zip(["ann", "bob", "cy"], PAIRS, strict=True)),
    "codes.tsv": tsv(["deu", "eng", *pair] for pair in SWAPPED),
    "links.tsv": tsv(["7", "eng", source, "8", "deu", target] for source, target in PAIRS),
    "origin.csv": sheet([["source", "text", "translation"], *(["web", *pair] for pair in PAIRS)]),
    "two-ways.csv": sheet(
        [
            ["Source Language", "Target Language", "Source", "Target", "is_bad"],
            ["German", "English", *SWAPPED[0], ""],
            ["en-GB", "fr", "Yes, please.", "Oui, merci.", "0"],
            ["en", "de", "Canary.", "Canary.", "TRUE"],
            *(["EN", "de_DE", *pair, "FALSE"] for pair in PAIRS[1:]),
        ]
    ),
    "pairs.jsonl": lines(
        json.dumps({"lp": lp, "src": source, "ref": target})
        for lp, source, target in [["cs-de", "Ano.", "Ja."], *(["de-en", *pair] for pair in SWAPPED)]
    ),
    "flat.jsonl": lines(map(json.dumps, RECORDS)),
    "lists.jsonl": lines(map(json.dumps, PAIRS)),
    "array.json": json.dumps(RECORDS, indent=2).encode(),
    "one-line.json": json.dumps(RECORDS).encode(),
}


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_a_table_gives_the_same_pairs_however_it_was_saved(name):
    assert read(saved(name, SAME_PAIRS[name])) == PAIRS


@pytest.mark.parametrize(
    "header",
    ["German English", "Deutsch Englisch", "de-DE en-US", "text_de text_en", "deu_Latn eng_Latn", "ref src"],
)
def test_a_header_may_name_languages_or_roles(header):
    assert read(saved("t.tsv", tsv([header.split(), *SWAPPED]))) == PAIRS


@pytest.mark.parametrize(
    "first", [["hi", "hallo"], ["yes", "ja"], ["English", "Englisch"], ["source", "Quelle"]]
)
def test_a_first_row_of_short_words_is_no_header(first):
    assert read(saved("t.tsv", tsv([first, *PAIRS]))) == [first, *PAIRS]


@pytest.mark.parametrize("columns", ["Satz,Phrase", "3,2", "satz, PHRASE", [3, 2]])
def test_columns_are_chosen_by_name_or_number(columns):
    assert read(saved("t.tsv", tsv([["Nr", "Phrase", "Satz"], *NUMBERED])), columns=columns) == SWAPPED


@pytest.mark.parametrize("columns", [None, "1,2"])
@pytest.mark.parametrize(
    "pair", [["Input", "Output"], ["English", "Deutsch"], ["Target", "Source"], ["it", "es"]]
)
def test_a_pair_below_other_pairs_is_no_header(pair, columns):
    table = [PAIRS[0], ["", ""], pair, *PAIRS]
    assert read(saved("t.tsv", tsv(table)), columns=columns) == [PAIRS[0], pair, *PAIRS]
    assert read(saved("t.tsv", tsv([["en", "de"], pair, *PAIRS])), columns=columns) == [pair, *PAIRS]


@pytest.mark.parametrize("names", ["Input,Output", "English,Deutsch", "Text,de"])
def test_below_short_pairs_the_user_says_whether_a_row_is_a_header(names):
    table = [["Save", "Speichern"], names.split(","), *PAIRS]
    assert "row 2" in refusal(saved("t.tsv", tsv(table)))
    assert read("t.tsv", columns="1,2") == table
    assert read("t.tsv", columns=names) == PAIRS
    assert read(saved("t.tsv", tsv([["A title"], *table[1:]])), columns="1,2") == PAIRS


MESSAGES = ["My order has not come yet.", "where is my refund please", "I was charged twice this month!"]


@pytest.mark.parametrize(
    "labels",
    [
        ["Ann Lee", "Bob Ray", "Cy Fox"],
        ["shipping_and_delivery", "returns_and_refunds", "billing_and_payment"],
        ["ann@example.org", "bob.builder@example.org", "cy@example.org"],
        ["+", "-", "+"],
    ],
)
@pytest.mark.parametrize("header", [[], [["text", "target"]]])
def test_labels_are_no_translations(header, labels):
    name = saved("t.csv", sheet([*header, *zip(MESSAGES, labels, strict=True)]))
    assert f"--columns {header[0][0] if header else 1}." in refusal(name)
    assert read(name, columns="1") == [[message] for message in MESSAGES]


@pytest.mark.parametrize(
    "targets",
    [
        ["订单还没到", "退款在哪里呢", "本月扣了两次款"],
        ["ยังไม่ได้รับสินค้า", "เงินคืนอยู่ที่ไหน", "เดือนนี้ถูกเรียกเก็บเงินสองครั้ง"],
        ["Siparişim henüz gelmedi", "iadem nerede lütfen", "Bu ay iki kez ödedim"],
    ],
)
def test_translations_with_few_words_are_no_labels(targets):
    table = [list(pair) for pair in zip(MESSAGES, targets, strict=True)]
    assert read(saved("t.tsv", tsv(table)), None, None) == table


def test_short_strings_beside_a_long_comment_are_pairs():
    table = [["Save", "Speichern"], ["Open", "Öffnen"]]
    commented = ([*pair, "The text of a button in the main menu."] for pair in table)
    assert read(saved("t.tsv", tsv([["source", "target", "note"], *commented]))) == table


def test_rows_in_other_languages_are_left_out_and_counted():
    table = [
        ["lp", "source", "target"],
        ["en-pt_BR", "A bus.", "Um ônibus."],
        ["en-pt_PT", "A bus.", "Um autocarro."],
    ]
    corpus = read_corpus(saved("t.tsv", tsv(table)), "en", "pt-BR")
    assert (corpus.pairs["target"], corpus.skipped) == (["Um ônibus."], {"in other languages": 1})
    posts = [["lang", "text"], ["en", "Good morning."], ["fr", "Bonjour."], ["", "Hello."]]
    assert read(saved("posts.tsv", tsv(posts))) == [["Good morning."], ["Hello."]]
    assert "--source-lang" in refusal(saved("two.csv", SAME_PAIRS["two-ways.csv"]), None, None)


def test_a_table_for_each_language_is_aligned_and_its_ids_are_compared():
    saved(
        "a.en.csv",
        sheet(
            [
                ["id", "text", "topic"],
                *([n, text, "trains and other public transport"] for n, text, _ in NUMBERED),
            ]
        ),
    )
    saved("b.de", tsv([n, text] for n, _, text in NUMBERED))
    assert read("a.en.csv,b.de") == PAIRS
    assert "comes first" in refusal("b.de,a.en.csv")
    saved("b.de", tsv([n, text] for n, _, text in NUMBERED[::-1]))
    assert "different ids in record 1" in refusal("a.en.csv,b.de")
    saved("a.csv", sheet([["One."], [], ["Three."], ["Four."]]))
    saved("b.csv", sheet([["Eins."], ["Zwei."], [], ["Vier."]]))
    assert read("a.csv,b.csv") == [["One.", "Eins."], ["Four.", "Vier."]]
    assert "spaces" in refusal(f"{saved('pairs.tsv', tsv(PAIRS))},pairs.tsv")


def test_the_ids_of_references_are_compared_when_the_source_has_none():
    saved("a.en", tsv(SOURCES))
    saved("b.de", tsv([n, text] for n, _, text in NUMBERED))
    saved("c.de", tsv([n, text] for n, _, text in NUMBERED[::-1]))
    assert read("a.en,b.de,b.de") == [[source, target, target] for source, target in PAIRS]
    assert "different ids in record 1" in refusal("a.en,b.de,c.de")


def test_a_format_is_added_by_its_entry_in_the_table(monkeypatch):
    def read_yaml(path, stream, wanted):
        return read_records(path, enumerate(yaml.safe_load(stream), 1), wanted)

    assert ".yaml files are not read" in refusal(saved("t.yaml", yaml.safe_dump(RECORDS).encode()))
    monkeypatch.setitem(TABLES, ".yaml", read_yaml)
    assert read("t.yaml") == PAIRS


def test_several_references_come_from_columns():
    table = [[*pair, "noch eine"] for pair in PAIRS]
    assert read(saved("a.tsv", tsv(table)), columns="1,2,3") == table
    assert read(saved("b.tsv", tsv([["source", "ref1", "ref2"], *table]))) == table


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("bare.tsv", tsv(SOURCES)),
        ("quoted.csv", sheet(SOURCES)),
        ("unquoted.csv", tsv([["text"], *SOURCES])),
        ("ids.csv", sheet([["id", "en"], *(row[:2] for row in NUMBERED)])),
        ("text.jsonl", lines(json.dumps({"id": "x", "text": text}) for (text,) in SOURCES)),
    ],
)
def test_one_column_is_source_text(name, content):
    assert read(saved(name, content)) == SOURCES


@pytest.mark.parametrize(
    ("name", "content", "options", "mentions"),
    [
        ("t.tsv", tsv([["en", "de"], *PAIRS]), {"source_lang": None, "target_lang": None}, "--source-lang"),
        ("t.tsv", tsv([["en", "fr"], *PAIRS]), {}, "'en', 'fr'"),
        ("t.tsv", tsv([["en", "de_AT", "de_CH"], *NUMBERED]), {}, "--columns"),
        ("t.tsv", tsv([["en", "de"], *PAIRS]), {"columns": "en,dee"}, "Did you mean 'de'"),
        ("t.tsv", tsv(PAIRS), {"columns": "0,1"}, "from 1 to 2"),
        ("t.tsv", tsv(PAIRS), {"columns": "1,1"}, "different"),
        ("t.de-en.tsv", tsv(SWAPPED), {}, "--columns 2,1"),
        ("t.tsv", tsv([*PAIRS, ["a stray", "tab", "here"]]), {}, "line 4"),
        ("t.tsv", sheet(PAIRS), {}, "no tabs"),
        ("t.tsv", tsv(PAIRS * 400) + b'a\t"two\nlines"\n', {}, "line 1202"),
        ("t.csv", b'en,de\na,b\n"open,c\nd,e\n', {}, "line 3"),
        ("t.csv", b"en,de,\nWell, yes,Ja\n", {}, "line 2"),
        ("t.csv", b"Well, yes\nNo\nOh, why\n", {}, "line 2"),
        ("t.jsonl", b'{"title": "a", "body": "b"}\n', {}, "--columns"),
        ("t.jsonl", b'{"en": "a", "de": ["b"]}\n', {}, "found a list"),
        ("t.parquet", b"not parquet", {}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_ambiguous_or_damaged_table_is_refused_with_its_cause(name, content, options, mentions):
    assert mentions in refusal(saved(name, content), **options)


def test_json_numbers_stay_as_written_and_broken_text_is_counted():
    content = b'{"en": 1.50, "de": "1,50"}\n{"en": "cut \\ud83d", "de": "x"}\n{"en": NaN, "de": "x"}\n'
    corpus = read_corpus(saved("t.jsonl", content), "en", "de")
    assert corpus.pairs[:] == {"source": ["1.50"], "target": ["1,50"]}
    assert corpus.skipped == {"with a NUL or broken Unicode": 1, "with an empty side": 1}


@pytest.mark.parametrize("seed", range(10))
def test_random_text_survives_every_format(seed):
    rng = random.Random(seed)
    words = ['"so', 'well"', "a,b", "c;d", "null", "007", "größer", "😀", "\\n", "'", "#"]
    table = [[" ".join(rng.choices(words, k=rng.randint(2, 5))) for _ in "st"] for _ in range(30)]
    assert read(saved("t.tsv", tsv(table))) == table
    for separator in ",;":
        assert read(saved("t.csv", sheet(table, delimiter=separator))) == table
    broken = [[text.replace(" ", "\n", 1) for text in row] for row in table]
    assert read(saved("t.csv", sheet([["en", "de"], *broken]))) == table


def test_datasets_are_read_from_memory_parquet_and_disk():
    nested = datasets.Dataset.from_list([{"translation": {"de": t, "en": s}} for s, t in PAIRS])
    nested.to_parquet("t.parquet")
    nested.save_to_disk("one")
    splits = datasets.DatasetDict(train=nested, validation=nested.select([2, 0]))
    splits.save_to_disk("several")
    for data in nested, nested.with_format("numpy"), nested.to_iterable_dataset(), splits, "t.parquet":
        assert read(data) == PAIRS
    assert read("one") == read("several") == PAIRS
    assert read("one", columns="de,en") == SWAPPED
    assert read("several:validation") == read("several", split="valid") == [PAIRS[2], PAIRS[0]]
    assert "train, validation" in refusal("several", split="test")


def test_a_folder_of_tables_is_read_by_split_with_every_cell_as_text():
    Path("csv").mkdir()
    saved("csv/train.tsv", tsv([["en", "de"], ['"Wait', "null"], *PAIRS]))
    saved("csv/test.tsv", tsv([["en", "de"], PAIRS[2]]))
    assert read("csv") == [['"Wait', "null"], *PAIRS]
    assert read("csv::test") == read("csv", split="test") == [PAIRS[2]]


def test_python_lists_are_read():
    assert read([tuple(pair) for pair in PAIRS]) == read(RECORDS) == PAIRS
    assert read([" one ", "", "two"]) == [["one"], ["two"]]
    assert read(read_corpus(PAIRS), max_pairs=2) == PAIRS[:2]
    assert "row 2" in refusal([("a", "b"), "c"])
    assert "Cannot read a dict" in refusal({"en": ["a"], "de": ["b"]})


def test_the_fingerprint_is_the_one_that_the_first_release_stored():
    assert read_corpus(PAIRS).fingerprint == "f09b2f9a54231a05f61b1f7793d09ec1"


def test_the_import_in_the_first_manual_still_works():
    from robust_mt.data.corpus import read_corpus as documented

    assert documented(PAIRS).pairs["source"] == [source for source, _ in PAIRS]
