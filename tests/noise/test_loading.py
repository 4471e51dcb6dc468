from collections import Counter

import pytest

from robust_mt.errors import RobustMTError
from robust_mt.noise import load_noise, register_operation
from robust_mt.noise.operations import OPERATIONS
from robust_mt.noise.profile import Habit, Profile, read_profile
from robust_mt.noise.wordlists import read_lexicon


def backwards(word, rng):
    return word[::-1]


@pytest.mark.parametrize("spec", ["shout=3, lowercase", {"shout": 3, "lowercase": 1, "ocr": 0}])
def test_a_mix_shares_out_texts_by_weight(spec):
    noise = load_noise(spec)
    counts = Counter(noise("Hi", 1, seed) for seed in range(1000))
    assert noise.name == "shout=3,lowercase=1"
    assert set(counts) == {"HI", "hi"} and 700 < counts["HI"] < 800


def test_a_registered_operation_works_alone_and_in_a_profile(tmp_path):
    register_operation("backwards", backwards)
    try:
        assert load_noise("backwards")("pay $15 now", 1) == "yap $15 won"
        (tmp_path / "mine.yaml").write_text("operations: {backwards: {}, shout: {}}\nprotect: false")
        assert load_noise(tmp_path / "mine.yaml")("see {it}") == "EES {TI}"
    finally:
        del OPERATIONS["backwards"]
    with pytest.raises(RobustMTError, match="unused name"):
        register_operation("realistic", backwards)


def test_a_lexicon_saved_by_a_spreadsheet_joins_any_preset(tmp_path):
    path = tmp_path / "words.tsv"
    path.write_bytes('\ufeffflat white|latte\tfw=3|fw2\r\n"well, yes"\twy\r\n\t\r\n东西\t东东\r\n'.encode())
    assert load_noise("lexicon", lexicon=path)("well, yes 好东西啊", 1) == "wy 好东东啊"
    noise = load_noise("typos", "en", lexicon=path)
    counts = Counter(noise("latte", 0.1, seed) for seed in range(300))
    assert counts["fw"] > 2 * counts["fw2"] > 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"ok\tk\ntomorrow,tmrw\n", "line 2: expected a clean phrase, a tab"),
        (b"\tk\n", "must hold a letter"),
        (b"tmrw=2\ttomorrow\n", "no weight"),
        (b"", "is empty"),
        (b"ok\tk=1,000", "must be a number above 0"),
        (b"ok\tk=50%", "must be a number above 0"),
        (b"ok\tk=-1", "must be a number above 0"),
        (b"ok\tk=often", "must be a number above 0"),
        (b"ok\tk, kk", "several variants"),
        (b"ok\tk=2;kk=1", "several variants"),
        (b"ok\tk\tslang", "third column"),
        (b"ok\tk\t0.5", "third column"),
        (b'ok\t"k\nkk"', "line 1: a quote is not closed"),
        (b"Exported\ttoday\nclean\tvariants\nok\tk", "line 2: this seems to be a header"),
        ("ok\tk".encode("utf-16-le"), "Save it as UTF-8"),
        ("é\te".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_bad_lexicon_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "words.tsv").write_bytes(content)
    with pytest.raises(RobustMTError, match=message):
        load_noise("realistic", "en", lexicon=tmp_path / "words.tsv")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("realistc", "Did you mean 'realistic'"),
        ("typos=x", "weight"),
        ("typos=-1", "weight"),
        ("typos=0", "at least one"),
        ("", "at least one"),
        (None, "a name or a mix"),
        ("gone.yaml", "no noise profile"),
        ("lexicon", "--lexicon"),
        ("acronym", "--source-lang de or en or fr"),
    ],
)
def test_a_bad_name_is_refused_with_a_fix(spec, message):
    with pytest.raises(RobustMTError, match=message):
        load_noise(spec, "pl")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("just some text", "--noise-like"),
        ("a: [", "not a noise profile"),
        ("ratio: 0.1", "needs `operations`"),
        ("operations: {keybord: {}}", "'keyboard'"),
        ("operations: {keyboard: {rat: 1}}", "'rate'"),
        ("operations: {keyboard: {rate: 5}}", "from 0 to 1"),
        ("operations: {}\nratio: 0", "above 0"),
        ("operations: {keyboard: {rate: yes}}", "from 0 to 1"),
        ("operations: {keyboard: {}, keyboard: {rate: 0}}", "keyboard twice"),
        ("operations: {}\nprotect: 'false'", "true or false"),
    ],
)
def test_a_bad_profile_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "profile.yaml").write_text(content)
    with pytest.raises(RobustMTError, match=message):
        load_noise(str(tmp_path / "profile.yaml"))


def test_only_a_language_without_lists_is_told_so(caplog):
    assert load_noise("realistic", "eng_Latn").phrases() and not caplog.text
    assert not load_noise("realistic", "fi").phrases()
    assert "no word lists for 'fi'" in caplog.text


def test_a_lexicons_no_break_spaces_and_decomposed_accents_match_plain_text(tmp_path):
    (tmp_path / "words.tsv").write_text("le\u00a0cafe\u0301\tkawa\n", "utf-8")
    assert load_noise("lexicon", lexicon=tmp_path / "words.tsv")("voir le café", 1) == "voir kawa"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("w.tsv", "tomorrow\ttmrw=0,5|2moro\nwell, yes\twy = 1.5\n"),
        ("w.tsv", "tomorrow\ttmrw=5e-1|2moro\tseen in chats\rwell, yes\twy=1,5\t# rare\r"),
        ("w.txt", "  # Ours\ntomorrow \t tmrw=.5 | 2moro  # common\nwell, yes\twy=1.5\t\n"),
        ("w.tsv", "Our words\n\nNote\tVariants\tClean\nslang\ttmrw=0.5|2moro\ttomorrow\n\twy=1.5\twell, yes"),
        ("w.tsv", "phrase\tvariant 1\tvariant 2\ntomorrow\ttmrw=0.5\t2moro\nwell, yes\twy=1.5\n"),
        ("w.csv", "sep=;\nclean;variants\ntomorrow;tmrw=0,5|2moro\nwell, yes;wy=1,5\n;\n"),
        ("w.CSV", '\ufefftomorrow,"tmrw=0,5|2moro"\r\n"well, yes", wy=1.5\r\n'),
    ],
)
def test_a_lexicon_means_the_same_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    entries = read_lexicon(tmp_path / name).entries
    assert {phrase: (each.texts, each.weights) for phrase, each in entries.items()} == {
        "tomorrow": (["tmrw", "2moro"], [0.5, 1]),
        "well, yes": (["wy"], [1.5]),
    }


def test_a_variant_may_hold_an_equals_sign(tmp_path):
    (tmp_path / "w.tsv").write_text("equal\t=|=)|>=|a=b=2|a, b=1")
    assert read_lexicon(tmp_path / "w.tsv").entries["equal"].texts == ["=", "=)", ">=", "a=b", "a, b"]


def test_a_profiles_values_are_read_as_written(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "summary: 1.10\nprotect: no\noperations: {shout: {rate: 5e-2, trait: no}}"
    )
    assert read_profile(tmp_path / "p.yaml") == Profile(
        {"shout": Habit(1, 0.05, "no")}, 0.1, 0, False, "1.10"
    )


def test_each_warning_is_given_once(tmp_path, caplog):
    (tmp_path / "w.tsv").write_text("mp3 player\tplayer\nps5 game\tgame\n")
    for _ in range(3):
        load_noise("typos=2,asr=1", "is", lexicon=tmp_path / "w.tsv")
        load_noise("swap", "is", lexicon=tmp_path / "w.tsv")
    assert len(caplog.messages) == len(set(caplog.messages))
    assert caplog.text.count("will not be rewritten") == caplog.text.count("no word lists") == 1
