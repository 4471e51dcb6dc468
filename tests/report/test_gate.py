"""The checks and the gate, on models and translations that are damaged on purpose."""

import json
import re
import subprocess
import sys

import pytest

from robust_mt import RobustMTError, evaluate_robustness, load_translator
from robust_mt.cli import main
from robust_mt.decoding.engine import Engine
from tests.toy import WORDS, toy_pairs

LANGUAGES = ["--source-lang", "en", "--target-lang", "de"]


def word_for_word(text):
    return re.sub(r"(?<![^ ])[A-Za-z]+(?=[.:]?(?: |$))", lambda w: WORDS.get(w[0].lower(), w[0]), text)


def without_placeholders(text):
    return re.sub(r"\S*[%{$]\S*", "", word_for_word(text))


def first_sentence(text):
    return word_for_word(text).split(". ")[0]


def stumbling(text):
    return word_for_word(text).replace("hund", "wolf").replace("katze", "tiger")


PAIRS = toy_pairs(60, seed=8)
SHORT = [source for source, _ in PAIRS]
MESSAGES = [f"{a.capitalize()} %s. {b.capitalize()}." for a, b in zip(SHORT[::2], SHORT[1::2], strict=True)]


@pytest.fixture
def scripted(tiny_model, monkeypatch):
    """Real translators, each of which writes a given function of the text and the target language."""
    scripts = {}

    def translate(engine, texts, *_, **__):
        script, target = scripts[engine.translator.name], engine.codec.target_lang
        function = script.get(target, word_for_word) if isinstance(script, dict) else script
        return [engine.join([])._replace(text=function(text), parts=1) for text in texts]

    def make(family="byt5", **functions):
        scripts.update(functions)
        models = [load_translator(tiny_model(family), "en", "de") for _ in functions]
        for model, name in zip(models, functions, strict=True):
            model.name = name
        return models

    monkeypatch.setattr(Engine, "translate", translate)
    return make


def worse(report):
    return {(row["check"], row["decoding"]) for row in report.data["checks"] if row["outcome"] == "worse"}


@pytest.mark.parametrize(
    ("damaged", "check"), [(without_placeholders, "placeholder"), (first_sentence, "dropped_sentences")]
)
def test_a_damaged_model_fails_its_check_and_the_gate_though_its_bleu_rose(
    scripted, tmp_path, damaged, check
):
    """The test set has no placeholder and no second sentence, and the safeguards mend both."""
    report = evaluate_robustness(
        scripted(old=stumbling, new=damaged), PAIRS, noise="none", output_dir=tmp_path
    )
    assert report.scores[1]["bleu_outcome"] == "better"
    assert (check, "raw") in worse(report) and (check, "safe") not in worse(report)
    assert not report.passed and report.verdict.startswith("Do not ship new: it is significantly worse")
    page = (tmp_path / "report.html").read_text()
    assert "significantly better" not in (str(report) + page).lower()
    (row,) = (r for r in report.data["checks"] if (r["check"], r["outcome"]) == (check, "worse"))
    regressions = page.split('id="regressions"')[1].split("</section>")[0]
    assert row["name"] in regressions and row["failed"] >= 20 > row["failed_before"]


def test_a_model_that_only_gains_is_shipped_and_its_equal_passes(scripted):
    report = evaluate_robustness(scripted(old=stumbling, new=word_for_word, same=stumbling), PAIRS, noise=[])
    assert report.passed and report.data["decisions"] == {"new": "ship", "same": "keep"}
    ran = {(row["model"], row["test"], row["decoding"]) for row in report.data["checks"]}
    assert ran == {(m, t, d) for m in report.data["models"] for t in (None, "data") for d in ("raw", "safe")}


def test_a_model_that_forgot_another_direction_fails(scripted):
    # As long as the sentences that drift is measured on, since an output that stops short does not count.
    french = {
        "old": "Le chien voit la maison rouge qui se trouve près de la gare.",
        "new": "Un oiseau mange notre pain vert pendant que nous dormons.",
    }
    systems = {name: {"fr": lambda _, output=output: output} for name, output in french.items()}
    report = evaluate_robustness(scripted("mbart", **systems), PAIRS, noise="none")
    failed = {(row["check"], row["direction"]) for row in report.data["checks"] if row["outcome"] == "worse"}
    assert failed == {("drift", "en-fr")} and not report.passed


def test_what_the_safeguards_still_lose_is_named_by_its_line_in_the_file(scripted, tmp_path):
    (tmp_path / "log.en").write_text("the dog sees\n\nthe red cat\nthe horse jumps\n")
    (model,) = scripted(mute=lambda text: "" if "cat" in text else word_for_word(text))
    report = evaluate_robustness(model, tmp_path / "log.en", noise="none")
    assert report.scores[0]["lost"] == {"empty": [3]}
    assert re.search(r"In 1 line, the model wrote nothing.*: line 3\.", str(report))
    own = {(row["check"], row["decoding"]): row for row in report.data["checks"] if row["test"]}
    assert own["empty", "raw"]["failed_lines"] == [3] and own["empty", "raw"]["lines"] == 3
    with pytest.raises(RobustMTError, match="two systems"):
        _ = report.passed


def test_scores_are_safe_unless_raw_and_follow_the_glossary(scripted):
    models, test = scripted(model=first_sentence), [("The dog sees. The cat eats.", "x")]

    def output(**options):
        report = evaluate_robustness(models, test, noise="none", **options)
        return report.files[report.scores[0]["output_file"]]

    assert output(raw=True) == ["der hund sieht"]
    assert output(glossary={"cat": "Mieze"}) == ["der hund sieht. der Mieze isst."]
    with pytest.raises(RobustMTError, match="knows no glossary"):
        output(raw=True, glossary={"cat": None})


def test_a_run_that_delivered_the_original_says_so(scripted):
    training = {"delivered": "original", "outcome": "No checkpoint beat it.", "metric": "chrf", "stages": []}
    models = scripted(original=word_for_word, robust=word_for_word)
    report = evaluate_robustness(models, PAIRS, noise="none", training=training)
    assert report.verdict.startswith("Nothing new to ship: training delivered the original model, unchanged.")


def write(path, lines, **options):
    path.write_text("".join(f"{line}\n" for line in lines), **options)
    return str(path)


@pytest.mark.parametrize("references", [True, False])
@pytest.mark.parametrize(
    ("first", "later", "status"),
    [
        (word_for_word, word_for_word, 0),
        (word_for_word, without_placeholders, 3),
        (word_for_word, first_sentence, 3),
        (first_sentence, word_for_word, 0),
    ],
)
def test_the_gate_on_existing_translations(tmp_path, capsys, references, first, later, status):
    test = write(tmp_path / "test.en", MESSAGES)
    test += f",{write(tmp_path / 'test.de', map(word_for_word, MESSAGES))}" * references
    outputs = [write(tmp_path / name, map(f, MESSAGES)) for name, f in (("a", first), ("b", later))]
    command = ["evaluate", "--test", test, "--outputs", *outputs, *LANGUAGES]
    assert main([*command, "--gate"]) == status
    assert ("Do not ship b" in capsys.readouterr().out) == bool(status)
    assert main(command) == 0


def test_without_references_a_gain_is_no_advice_to_ship():
    outputs = {"old": list(map(first_sentence, MESSAGES)), "new": list(map(word_for_word, MESSAGES))}
    report = evaluate_robustness(test=[MESSAGES], outputs=outputs, source_lang="en", target_lang="de")
    assert report.verdict.startswith("Read a sample before shipping new")


def test_a_lower_score_fails_the_gate_though_every_check_passes():
    outputs = [list(map(function, SHORT)) for function in (word_for_word, stumbling)]
    report = evaluate_robustness(test=PAIRS, outputs=outputs, source_lang="en", target_lang="de")
    assert not worse(report) and not report.passed


def test_existing_translations_need_no_torch_and_no_languages(tmp_path):
    test = write(tmp_path / "log.txt", ["The parcel arrived late, and the box was open."])
    outputs = []
    for folder in ("vendor", "production"):
        (tmp_path / folder).mkdir()
        outputs += [write(tmp_path / folder / "out", ["Das Paket kam zu spät, und der Karton war offen."])]
    code = "import sys; from robust_mt.cli import main; sys.exit(main() or 'torch' in sys.modules)"
    options = ["--test", test, "--outputs", *outputs, "--gate", "--output-dir", str(tmp_path / "report")]
    subprocess.run([sys.executable, "-c", code, "evaluate", *options], check=True)
    data = json.loads((tmp_path / "report/report.json").read_text())
    assert [(row["model"], row["direction"]) for row in data["scores"]] == [
        ("vendor/out", "en-de"),
        ("production/out", "en-de"),
    ]


@pytest.mark.parametrize("saving", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"newline": "\r"}])
@pytest.mark.parametrize("max_sentences", [None, 2])
def test_outputs_line_up_with_a_test_set_that_has_unusable_rows(tmp_path, saving, max_sentences):
    (a, x), (b, y), (c, z), (d, w) = PAIRS[:4]
    test = f"{write(tmp_path / 't.en', [a, '', b, c, d])},{write(tmp_path / 't.de', [x, '', '', z, w])}"
    output = write(tmp_path / "out", [x, "", y, z, w, ""], **saving)
    options = {"source_lang": "en", "target_lang": "de", "max_sentences": max_sentences}
    (row,) = evaluate_robustness(test=test, outputs=output, **options).scores
    assert (row["sentences"], row["chrf"]) == (max_sentences or 3, 100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--outputs", "good", "short"], "short has 2 lines, but t.en has 3"),
        (["--outputs", "long"], "may hold a line break"),
        (["--outputs", "missing"], "Cannot read the translations in missing"),
        (["--outputs", "good", "--gate"], "give two or more"),
        (["--outputs", "good", "--model", "any"], "either models"),
        (["--outputs", "good", "--noise", "typos"], "one test set as given"),
        (["--outputs", "good", "--noisy", "good"], "one test set as given"),
        (["--outputs", "good", "--target-lang", "german!"], "language code"),
        ([], "either models"),
    ],
)
def test_mistakes_with_outputs_are_named(tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    files = {"t.en": ["the dog", "", "a cat"], "good": ["hund", "", "katze"], "short": ["hund", "katze"]}
    for name, lines in (files | {"long": ["der", "hund", "", "katze"]}).items():
        write(tmp_path / name, lines)
    assert main(["evaluate", "--test", "t.en", *LANGUAGES, *options]) == 1
    assert message in capsys.readouterr().err
