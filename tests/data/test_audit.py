import json
import os
import random
import re
import subprocess
import sys
from dataclasses import replace
from importlib.resources import files

import pytest

from robust_mt import RobustMTError, load_translator, read_corpus
from robust_mt.cli import main
from robust_mt.data.audit import alignment, audit, screen
from tests.toy import toy_pairs

PAIRS = [
    tuple(row.values()) for row in read_corpus(str(files("robust_mt") / "demo/train.tsv"), "en", "de").pairs
]
SOURCES, TARGETS = map(list, zip(*PAIRS, strict=True))
FRENCH = [
    f"{who} {what} {when}."
    for who in ("Ma voisine", "Le boulanger du quartier", "Notre équipe", "Son frère aîné", "La directrice")
    for what in ("a oublié ses clés", "cherche un nouvel appartement", "ne répond plus", "prépare le repas")
    for when in ("depuis hier soir", "comme chaque semaine", "avant de partir", "pendant les vacances")
] * 12
RELATED = {
    ("es", "pt"): [
        ("Mi hermano trabaja en una tienda pequeña.", "O meu irmão trabalha numa loja pequena."),
        ("La reunión empieza a las nueve.", "A reunião começa às nove."),
        ("Vamos comprar comida para todos.", "Vamos comprar comida para todos."),
        ("No encuentro las llaves del coche.", "Não encontro as chaves do carro."),
    ],
    ("nb", "da"): [
        ("Vi har en stor have bak huset.", "Vi har en stor have bag huset."),
        ("Han kommer hjem i morgen tidlig.", "Han kommer hjem i morgen tidlig."),
        ("Det er en god dag for os alle.", "Det er en god dag for os alle."),
    ],
    ("hr", "sr"): [
        ("Moj brat radi u maloj trgovini.", "Moj brat radi u maloj prodavnici."),
        ("Danas idemo u školu zajedno.", "Danas idemo u školu zajedno."),
        ("Vlak polazi u devet sati.", "Voz polazi u devet sati."),
    ],
    ("gsw", "de"): [
        ("Ich han hüt kei Ziit zum go poschte.", "Ich habe heute keine Zeit zum Einkaufen."),
        ("Mir gönd am Abig zäme go ässe.", "Wir gehen am Abend zusammen essen."),
        ("Das isch es schöns Huus am See.", "Das ist ein schönes Haus am See."),
    ],
    ("en", "en"): [(text.lower() if row % 5 == 0 else text, text) for row, text in enumerate(SOURCES[:200])],
}


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Saves the sides as c.en and c.de, after a pair that is skipped, so that row 0 is line 2."""
    monkeypatch.chdir(tmp_path)

    def save(sources, targets):
        for language, lines in ("en", sources), ("de", targets):
            (tmp_path / f"c.{language}").write_text("\n".join(["", *lines, ""]), "utf-8")
        return read_corpus("c", "en", "de")

    return save


def refusal(corpus, languages=("en", "de")):
    """The file and line that the refusal opens with, and all of it."""
    with pytest.raises(RobustMTError, match="--audit false") as caught:
        screen(audit(corpus, *languages), *languages)
    place = re.match(r"(\S+), \w+ ([\d,]+):", message := str(caught.value))
    return place and place[1], place and int(place[2].replace(",", "")), message


def kept(pairs, languages=("en", "de"), codec=None):
    corpus = screen(audit(read_corpus(pairs), *languages), *languages, codec)
    return [tuple(row.values()) for row in corpus.pairs], corpus.skipped


@pytest.mark.parametrize("order", [list, sorted])
@pytest.mark.parametrize(
    ("start", "stop", "lines"), [(200, 890, 1), (200, 890, -1), (1, 890, -2), (850, 890, 1), (400, 470, 3)]
)
def test_a_slip_is_refused_where_it_starts(write, order, start, stop, lines):
    sources, targets = map(list, zip(*order(PAIRS), strict=True))
    moved = ["Seite 2"] * lines + targets[start + max(-lines, 0) :]
    name, line, message = refusal(
        write(sources[:890], targets[:start] + moved[: stop - start] + targets[stop:890])
    )
    assert name == "c.de" and abs(line - 2 - start) <= 5
    assert f"stands {abs(lines)} line" in message and ("too low" if lines > 0 else "too high") in message
    source, _, translation = re.findall(r"^  c\.\w\w, line \d+: (.*)", message, re.MULTILINE)
    assert start == 850 or (source, translation) in PAIRS


def test_a_slip_between_the_windows_of_a_large_corpus_is_traced_to_its_start(monkeypatch):
    monkeypatch.setattr(alignment, "WINDOWS", 10)
    sources, targets = zip(*random.Random(0).choices(PAIRS, k=6001), strict=True)
    corpus = read_corpus(list(zip(sources, targets[:3000] + targets[3001:], strict=False)))
    assert abs(refusal(corpus)[1] - 3001) <= 3


def test_a_side_that_was_sorted_alone_is_refused(write):
    _, line, message = refusal(write(SOURCES, sorted(TARGETS)))
    assert line < 20 and "do not translate" in message


def test_every_process_finds_the_same_slips(write):
    """Each rank audits for itself, and so does a resumed run."""
    write(SOURCES, sorted(TARGETS))
    code = (
        "from robust_mt import read_corpus; from robust_mt.data.audit.alignment import find_slips; "
        "print(find_slips(read_corpus('c', 'en', 'de').pairs, 'target', 0, 900))"
    )
    found = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "1234"
    }
    assert len(found) == 1


@pytest.mark.parametrize(("start", "stop"), [(0, 900), (600, 900), (300, 420)])
@pytest.mark.parametrize(
    ("sources", "targets", "file", "cause"),
    [
        (SOURCES, FRENCH, "c.de", "French, not German"),
        (FRENCH, TARGETS, "c.en", "French, not English"),
        (TARGETS, SOURCES, "c.en", "swapped"),
        (SOURCES, SOURCES, "c.de", "copies"),
    ],
)
def test_the_wrong_text_is_refused_where_it_starts(write, sources, targets, file, cause, start, stop):
    sides = [
        good[:start] + bad[start:stop] + good[stop:] for good, bad in ((SOURCES, sources), (TARGETS, targets))
    ]
    name, line, message = refusal(write(*sides))
    assert name == file and abs(line - 2 - start) <= 3 and cause in message


def test_source_text_alone_must_be_in_the_source_language():
    assert "German, not English" in refusal(read_corpus(TARGETS))[2]


def test_one_file_given_twice_is_refused_with_no_languages_named():
    assert "copies" in refusal(read_corpus([(text, text) for text in SOURCES]), (None, None))[2]


@pytest.mark.parametrize(
    ("text", "tool"),
    [
        ("I can &apos;t find my coat .", "Moses"),
        ("&quot; Wait , &quot; she said .", "Moses"),
        ("It is a two @-@ day trip .", "Moses"),
        ("The bak@@ ery is open.", "BPE"),
        ("▁The ▁bak ery ▁is ▁open .", "SentencePiece"),
        ("the bak ##ery is open .", "WordPiece"),
    ],
)
def test_tokenized_text_is_refused(text, tool):
    assert tool in refusal(read_corpus(SOURCES[:50] + [text] * 5))[2]


@pytest.mark.parametrize(
    "pairs",
    [
        PAIRS,
        sorted(PAIRS, key=lambda pair: len(pair[0])),
        random.Random(0).choices(PAIRS[:12], k=900),
        [tuple(re.sub(r"([.,?!])", r" \1", text.lower()) for text in pair) for pair in PAIRS],
        [(source.replace("'", "&apos;"), target) for source, target in PAIRS],
        toy_pairs(900),
        *(PAIRS[start : start + 3] for start in range(0, 900, 150)),
        [
            ("New York Times", "New York Times"),
            ("OK", "OK"),
            ("%s: %d", "%s: %d"),
            ("brb", "Bin gleich wieder da."),
        ],
    ],
)
def test_good_pairs_all_stay(pairs):
    assert kept(pairs) == (pairs, {})


@pytest.mark.parametrize("languages", RELATED)
def test_related_and_unknown_languages_pass(languages):
    pairs = random.Random(0).choices(RELATED[languages], k=200)
    assert kept(pairs, languages) == (pairs, {})


def test_a_noisy_corpus_is_not_refused():
    pairs = [
        (source, TARGETS[-row] if row % 4 == 1 else target) for row, (source, target) in enumerate(PAIRS)
    ]
    assert set(kept(pairs)[0]) >= set(pairs) & set(PAIRS)


def test_scattered_bad_pairs_are_left_out_and_counted(tiny_model):
    bad = {
        "as untranslated copies": ("Please send me the invoice by Friday.",) * 2,
        "in another language": ("My neighbour has lost her keys since yesterday.", FRENCH[0]),
        "with sides of very unequal length": ("Thanks.", " ".join(TARGETS[:4])),
        "as tokenized": ("The bak@@ ery is open.", "Die Bäck@@ erei ist offen."),
        "with a target that the model's tokenizer cannot write": ("Łukasz is here.", "Łukasz ist hier."),
    }
    good = toy_pairs(100)
    pairs = good[:30] + list(bad.values()) + good[30:] + list(bad.values())
    assert kept(pairs, codec=load_translator(tiny_model("marian")).codec) == (good, dict.fromkeys(bad, 2))


def test_a_short_misaligned_run_in_a_large_corpus_is_left_out():
    pairs = PAIRS[:400] + list(zip(SOURCES[400:420], TARGETS[401:421], strict=True)) + PAIRS[420:]
    left, skipped = kept(pairs)
    assert len(set(left) - set(PAIRS)) <= 2 and 18 <= skipped["as misaligned"] <= 23


def test_targets_that_the_tokenizer_mostly_cannot_write_are_refused(tiny_model):
    with pytest.raises(RobustMTError, match=r"1: this and 99 more of the 100 .* cannot write"):
        kept([(s, t + " ő") for s, t in toy_pairs(100)], codec=load_translator(tiny_model("marian")).codec)


def test_a_refusal_for_many_bad_pairs_names_the_line_after_others_were_left_out(write):
    corpus = write(SOURCES[:100], [*TARGETS[:30], *[" ".join(TARGETS[:40])] * 70])
    with pytest.raises(RobustMTError, match=r"^c\.de, line 32: this and 69 more .* unequal length"):
        screen(replace(corpus, pairs=corpus.pairs.select([3, *range(20, 100)])), "en", "de")


def test_the_command_shows_the_findings_unless_the_audit_is_off(write, capsys):
    command = ["data", "c.en", "c.de", "--source-lang", "en", "--target-lang", "de"]
    write(SOURCES[:60], [*TARGETS[:59], FRENCH[0]])
    assert main(command) == 0
    out, errors = capsys.readouterr()
    assert [json.loads(line)["target"] for line in out.splitlines()] == TARGETS[:59]
    assert "1 skipped in another language" in errors
    write(TARGETS[:60], SOURCES[:60])
    assert main(command) == 1 and "swapped" in capsys.readouterr().err
    assert main([*command, "--audit", "false"]) == 0 and len(capsys.readouterr().out.splitlines()) == 60


def test_with_a_model_the_command_also_skips_what_that_cannot_write(write, tiny_model, capsys):
    write(*zip(*toy_pairs(30), ("dog", "hund ő"), strict=True))
    assert main(["data", "c", "--model", str(tiny_model("marian"))]) == 0
    out, errors = capsys.readouterr()
    assert len(out.splitlines()) == 30 and "1 skipped with a target" in errors


def test_the_audit_needs_no_torch():
    code = "import sys, robust_mt.data.audit; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


REAL = {
    ("en", "de"): [
        *(f"{folder}/train.en-de" for folder in ("news", "tatoeba", "chat")),
        *(f"multi30k/{name}" for name in ("train", "valid", "test")),
        *("news/valid.en-de", "ntrex/test", "wmt24-dev/social", "wmt24-dev/speech", "reddit/train.en"),
        *("rocs-dev/raw.en,rocs-dev/ref.de", "rocs-dev/norm.en,rocs-dev/ref.de"),
    ],
    ("en", "fr"): [
        *("news/train.en-fr", "news/valid.en-fr", "tatoeba/train.en-fr", "ntrex/test"),
        *("mtnt-dev/valid.en-fr.tsv", "rocs-dev/raw.en,rocs-dev/ref.fr"),
    ],
    ("fr", "en"): ["mtnt-dev/valid.fr-en.tsv"],
    ("ro", "en"): ["tatoeba/train.en-ro", "ntrex/test"],
    ("zh", "ja"): ["ntrex/test"],
    **{(code, code): [f"lexnorm/{code}.tsv"] for code in ("de", "en", "es", "it", "nl", "sl", "tr")},
}


@pytest.mark.parametrize(
    ("languages", "name"), [(pair, name) for pair in REAL for name in REAL[pair]], ids=str
)
def test_real_corpora_pass(corpora, languages, name, monkeypatch):
    monkeypatch.chdir(corpora)
    columns = {"mtnt-dev": "2,3", "lexnorm": "1,2"}.get(name.partition("/")[0])
    corpus = read_corpus(name, *languages, columns=columns)
    # The tables have bad rows of their own.
    least = 0.96 if columns else 0.998
    assert len(screen(audit(corpus, *languages), *languages).pairs) > least * len(corpus.pairs)
