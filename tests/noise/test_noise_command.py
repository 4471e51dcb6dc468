import io

import pytest

from robust_mt.cli import main


@pytest.fixture
def run(monkeypatch, capsysbinary):
    def run(*flags, text=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text)))
        status = main(["noise", "--source-lang", "en", *map(str, flags)])
        out, err = capsysbinary.readouterr()
        return status, out.decode(), err.decode()

    return run


def test_lines_stay_aligned(run):
    text = "\ufeffOne\r\n\r\nTwo\u2028Three\rFour\nÉ".encode()
    assert run("--noise", "lowercase", "--ratio", 1, text=text) == (0, "one\n\ntwo\u2028three\rfour\né\n", "")


def test_the_seed_decides_and_equal_lines_differ(run):
    text = b"Thank you, I don't know what you want.\n" * 20
    first = run("--seed", 1, text=text)
    assert first == run("--seed", 1, text=text) != run("--seed", 2, text=text)
    assert len(set(first[1].splitlines())) > 10


def test_a_fitted_profile_is_saved_and_used_again(run, sentences, tmp_path):
    sample, profile = tmp_path / "sample.txt", tmp_path / "profile.yaml"
    sample.write_text("\n".join(sentences[::10]).lower())
    text = "\n".join(sentences[:30]).encode()
    _, fitted, _ = run("--noise-like", sample, "--save-profile", profile, text=text)
    assert sum(line.islower() for line in fitted.splitlines()) > 24
    assert run("--noise", profile, text=text)[1] == fitted


@pytest.mark.parametrize("form", ["2024-01-05 10:00\tann\t{}", '{{"id": 1, "text": "{}"}}'])
def test_a_sample_may_be_a_log_or_a_table(run, sentences, tmp_path, form):
    messages = [line.lower() for line in sentences[::10] if '"' not in line]
    profiles = []
    for each in "{}", form:
        (tmp_path / "sample.txt").write_text("\n".join(map(each.format, messages)))
        assert run("--noise-like", tmp_path / "sample.txt", "--save-profile", tmp_path / "p.yaml")[0] == 0
        profiles.append((tmp_path / "p.yaml").read_text())
    assert profiles[0] == profiles[1]


def test_saving_never_overwrites_another_kind_of_file(run, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("mine")
    status, _, message = run("--save-profile", notes)
    assert status == 1 and "other than a profile" in message and notes.read_text() == "mine"


def test_a_lexicon_is_used(run, tmp_path):
    (path := tmp_path / "words.tsv").write_text("espresso\texpresso\n")
    assert run("--noise", "lexicon", "--lexicon", path, "--ratio", 1, text=b"Espresso")[1] == "Expresso\n"


def test_the_list_names_presets_and_operations(run):
    assert {"paper", "realistic", "typos", "asr", "ocr", "swap", "keyboard"} <= set(run("--list")[1].split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--ratio", 10), "from 0 to 1"),
        (("--ratio", "nan"), "from 0 to 1"),
        (("--noise-like", "gone"), "gone"),
    ],
)
def test_mistakes_get_a_message(run, flags, message):
    status, out, err = run(*flags)
    assert (status, out) == (1, "") and message in err
