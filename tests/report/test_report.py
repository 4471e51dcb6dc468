import json
import os
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
import torch
from sacrebleu.metrics import BLEU

from robust_mt import files
from robust_mt.cli import main
from robust_mt.decoding.engine import Engine
from robust_mt.errors import RobustMTError
from robust_mt.evaluation import Report, conditions, evaluate_robustness, translate_texts
from robust_mt.evaluation.checks import probes
from robust_mt.models import load_translator
from robust_mt.publish import export_model
from robust_mt.report.report import SavedReport
from tests.toy import toy_pairs

PAIRS = toy_pairs(12, seed=7)
HISTORY = [
    {"step": 5, "loss": 2.0, "ce": 1.5, "kl": float("nan"), "noise_ratio": 0.05},
    {"step": 10, "eval_score": 40.0, "eval_clean": 50.0, "eval_noised": 30.0},
]
STAGES = [
    {"stage": n, "name": "adversarial", "steps": 10, "best_step": 10, "history": HISTORY} for n in (1, 2)
]
TRAINING = {"outcome": "Step 10 of stage 2 was delivered.", "metric": "chrf", "stages": STAGES}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def lines(path):
    return path.read_text(encoding="utf-8").split("\n")[:-1]


def sacrebleu_command(folder, data, row):
    (test,) = (test for test in data["tests"] if test["name"] == row["test"])
    command = [sys.executable, "-m", "sacrebleu", *test["reference_files"], "-i", row["output_file"]]
    options = ["-l", f"en-{data['target_lang']}", "-m", "bleu", "chrf", "-w", "6"]
    printed = subprocess.run([*command, *options], cwd=folder, capture_output=True, check=True).stdout
    for name, result in zip(["bleu", "chrf"], json.loads(printed), strict=True):
        assert 0 < row[name] == pytest.approx(result["score"], abs=1e-5)
        assert test["signatures"][name] == result["signature"]


@pytest.fixture(scope="module", autouse=True)
def few_probes():
    """Decoding them all would take most of these tests' time. test_gate.py has the full set."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("PER_KIND", "PASSAGES", "CAPITALS", "OTHER_PLAIN", "OTHER_SPANS"):
            patch.setattr(probes, name, 1)
        yield


@pytest.fixture(scope="module")
def full(toy_models, toy_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    tests = [toy_files / "clean", f"{toy_files}/typed.en,{toy_files}/clean.de"]
    options = {"noise": "paper", "ratios": [0.3, 0, 0.1], "training": TRAINING, "output_dir": folder}
    return evaluate_robustness(list(toy_models), tests, **options), folder


def test_twins_are_found_and_real_noise_is_judged_as_given(full):
    report, _ = full
    assert [(test["role"], test["twin"]) for test in report.data["tests"]] == [
        ("normalised", None),
        ("noisy", "clean"),
    ]
    grid = [
        (row["test"][:5], row["noise"], row["ratio"]) for row in report.scores if row["model"] == "sturdy"
    ]
    assert grid == [
        ("clean", "none", 0),
        ("clean", "paper", 0.1),
        ("clean", "paper", 0.3),
        ("typed", "none", 0),
    ]
    assert report.verdict.startswith("Ship sturdy: it is significantly better than fragile on real noisy")
    clean, *_, typed, _, _, _, better = (row["bleu"] for row in report.scores)
    assert report.data["gaps"][1]["bleu"]["closed"] == pytest.approx((better - typed) / (clean - typed))
    assert report.scores[3]["bleu_kept"] == pytest.approx(typed / clean)


def test_every_model_translated_the_saved_text_and_the_sacrebleu_command_agrees(full, toy_models):
    report, folder = full
    assert json.loads((folder / "report.json").read_text())["scores"] == report.scores
    rows = [row for row in report.scores if row["ratio"] == 0.3]
    (sources,) = {row["source_file"] for row in rows}
    for row, model in zip(rows, toy_models, strict=True):
        assert lines(folder / row["output_file"]) == translate_texts(
            load_translator(model), lines(folder / sources)
        )
    sacrebleu_command(folder, report.data, rows[1])


def test_chinese_with_two_references_agrees_with_the_sacrebleu_command(tiny_model, tmp_path, monkeypatch):
    # No tiny model writes Chinese, so its outputs are given. Scoring and saving are real.
    translator = load_translator(tiny_model("byt5"), "en", "zh")
    (output,) = translator.codec.encode_target(["我们今天下午去公园散步。"])
    monkeypatch.setattr(Engine, "generate", lambda self, sources, limit: [output] * len(sources))
    test = [
        ("a walk", "我们今天下午去公园跑步。", "今天下午我们去散步。"),
        ("a park", "他们明天去公园。", "去公园"),
    ]
    report = evaluate_robustness(translator, test, noise=[], raw=True, output_dir=tmp_path)
    assert "nrefs:2|case:mixed|eff:no|tok:zh" in report.data["tests"][0]["signatures"]["bleu"]
    sacrebleu_command(tmp_path, report.data, report.scores[0])


def test_the_page_opens_with_the_verdict_and_needs_no_network(full):
    report, folder = full
    page = Page(folder / "report.html")
    sections = [attributes["id"] for tag, attributes in page.tags if tag == "section"]
    assert sections[:7] == ["verdict", "regressions", "checks", "twins", "grid", "analyses", "training"]
    assert report.data["verdict"] in page.text and TRAINING["outcome"] in page.text
    links = [
        value for _, attributes in page.tags for key, value in attributes.items() if key in ("src", "href")
    ]
    assert links and all(link.startswith("data:image/svg+xml") for link in links)
    assert "mark" in dict(page.tags)


def test_the_reports_hold_no_local_path_and_the_json_no_sentence(full, toy_files):
    _, folder = full
    page, data = ((folder / name).read_text(encoding="utf-8") for name in ("report.html", "report.json"))
    assert str(toy_files.parent) not in page + data
    assert not any(line in data for name in ("clean.en", "clean.de") for line in lines(toy_files / name))
    assert "NaN" not in data


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_page_fits_a_phone(full, tmp_path):
    shutil.copy(full[1] / "report.html", tmp_path)
    (tmp_path / "phone.html").write_text(
        '<iframe src="report.html" style="width: 360px; border: 0" onload="const page = this.contentDocument;'
        "document.title = [page.documentElement.scrollWidth <= 360,"
        "[...page.images].every(i => i.naturalWidth),"
        ' page.images.length > 0]"></iframe>'
    )
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-sync",
        "--dump-dom",
    ]
    flags += [
        "--disable-background-networking",
        "--disable-component-update",
        "--allow-file-access-from-files",
    ]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "phone.html").as_uri(),
    ]
    assert (
        b"<title>true,true,true</title>" in subprocess.run(command, capture_output=True, timeout=120).stdout
    )


def test_users_text_stays_text(toy_models, tmp_path):
    odd = "<script>{{ 7*7 }}</script> $x^$ ../"
    pairs = [(f"{source} <b>&amp;", f"{target} <b>&amp;") for source, target in PAIRS]
    models = {odd: toy_models[0], "source": toy_models[1]}
    report = evaluate_robustness(models, pairs, noise="swap", ratios=0.5, output_dir=tmp_path / "out")
    page = Page(tmp_path / "out/report.html")
    assert odd in page.text and "<b>&amp;" in page.text
    assert "script" not in dict(page.tags)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({row[key] for row in report.scores for key in ("source_file", "output_file")}) == 6


def test_a_model_against_itself_shows_no_significant_change(toy_models):
    report = evaluate_robustness([toy_models[0]] * 2, PAIRS, noise="swap", ratios=0.3)
    assert report.verdict.startswith("No reason to ship fragile (2): it gives the same translations")
    assert [(row["bleu_p_value"], row["bleu_significant"]) for row in report.scores[2:]] == [(1, False)] * 2


def test_one_model_is_told_what_harms_it_most(toy_models, toy_files, capsys):
    command = ["evaluate", "--model", str(toy_models[0]), "--test", str(toy_files / "clean")]
    assert main([*command, "--noise", "swap", "delete", "--ratios", "0.3", "--max-sentences", "60"]) == 0
    printed = capsys.readouterr().out
    bleu = {row[1]: float(row[3]) for row in map(str.split, printed.splitlines()[1:4])}
    worst = min(["swap", "delete"], key=bleu.get)
    assert f"of its BLEU under synthetic noise ({worst} on clean, the most harmful tried)" in printed
    lost = int(printed.split("fragile loses ")[1].split("%")[0])
    assert lost == pytest.approx(100 * (1 - bleu[worst] / bleu["as"]), abs=1)
    assert "Only the first 60 sentences" in printed


def test_source_text_alone_is_judged_by_consistency(toy_models, toy_files, tmp_path):
    twins = [(toy_files / "typed.en", toy_files / "clean.en")]
    report = evaluate_robustness(list(toy_models), twins=twins, noise="swap", ratios=0.2, output_dir=tmp_path)
    assert "significantly better than fragile in consistency on real noisy text" in report.verdict
    assert all(row["bleu"] is None for row in report.scores)
    typed, clean = (lines(tmp_path / row["output_file"]) for row in report.scores[:2])
    both_ways = [BLEU().corpus_score(a, [b]).score for a, b in [(typed, clean), (clean, typed)]]
    assert min(both_ways) - 1e-9 <= report.scores[0]["consistency"] <= max(both_ways) + 1e-9
    alone = evaluate_robustness(toy_models[0], [[source for source, _ in PAIRS]], noise="swap", ratios=0.2)
    assert f"consistency of {alone.scores[1]['consistency']:.1f} out of 100" in alone.verdict


def test_named_twins_and_noisy_sets_keep_their_roles(toy_models, toy_files):
    twins = [(toy_files / "clean", toy_files / "typed.en")]
    report = evaluate_robustness(toy_models[0], toy_files / "clean", twins=twins, noisy=PAIRS, noise="none")
    roles = {test["name"]: (test["role"], test["references"]) for test in report.data["tests"]}
    assert roles == {"clean": ("noisy", 1), "data": ("noisy", 1), "typed.en": ("normalised", 1)}
    with pytest.raises(RobustMTError, match="cannot be twins"):
        evaluate_robustness(toy_models[0], twins=[(PAIRS, toy_files / "clean")])


@pytest.mark.parametrize("order", [1, -1])
def test_half_normalised_text_is_real_noise_whichever_twins_come_first(toy_models, order):
    typed = [(source.upper(), target) for source, target in PAIRS]
    half = [(source.title(), target) for source, target in PAIRS]
    twins = [(typed, half), (half, PAIRS)][::order]
    report = evaluate_robustness(toy_models[0], twins=twins, noise="swap", ratios=0.2)
    assert sorted(entry["kind"] for entry in report.data["fragility"]) == ["real", "real", "synthetic"]


def test_an_attack_is_aimed_at_the_first_model_and_each_source_is_decoded_once(toy_models, monkeypatch):
    victims, decoded, generate = [], [], Engine.generate

    class Attack:
        name = "attack"

        def perturb(self, translator, sources, targets, ratio, seed):
            victims.append((translator.name, targets[0], ratio, seed))
            return ["red red", *sources[1:]]

    def counting(self, sources, limit):
        decoded.extend((self.translator.name, self.codec.target_lang, *source) for source in sources)
        return generate(self, sources, limit)

    monkeypatch.setattr(Engine, "generate", counting)
    report = evaluate_robustness(list(toy_models), [PAIRS, PAIRS[:5]], noise=Attack(), seed=3)
    assert set(victims) == {("fragile", PAIRS[0][1], ratio, 3) for ratio in (0.1, 0.2)}
    assert len(decoded) == len(set(decoded)) > 2 * len(PAIRS)
    assert [test["name"] for test in report.data["tests"]] == ["data", "data (2)"]


def test_an_export_is_compared_with_its_model(toy_models, tmp_path):
    pytest.importorskip("ctranslate2")
    export_model(toy_models[0], tmp_path / "export")
    report = evaluate_robustness([toy_models[0], tmp_path / "export"], PAIRS, noise="swap", precision="fp32")
    assert report.verdict.startswith("No reason to ship export: it gives the same translations")
    assert report.data["settings"]["engine"] == "transformers and ctranslate2"
    assert len({row["direction"] for row in report.data["checks"] if row["model"] == "export"}) > 1
    with pytest.raises(RobustMTError, match="needs gradients"):
        evaluate_robustness(tmp_path / "export", PAIRS, noise="advgen")


def test_a_report_from_before_the_checks_opens_and_says_that_it_has_none(tmp_path):
    stored = Path(__file__).with_name("report-0.1.0.json").read_text()
    report, old = SavedReport(tmp_path, json.loads(stored)), json.loads(stored)
    assert report.scores == [row | {"direction": "en-de"} for row in old["scores"]]
    assert all(text in str(report) for text in (old["verdict"], *old["findings"], "ran no checks"))
    with pytest.raises(RobustMTError, match="checks two systems"):
        _ = report.passed


def test_advgen_is_a_kind_of_noise(toy_models):
    clean, attacked = evaluate_robustness(toy_models[0], PAIRS, noise="advgen", ratios=0.3).scores
    assert attacked["noise"] == "advgen"
    assert attacked["chrf"] < clean["chrf"]


@pytest.mark.parametrize("family", ["t5", "mbart"])
def test_the_analyses_equal_a_plain_computation(half_trained, family):
    translator = half_trained(family)
    typed = [(source.title(), target) for source, target in PAIRS]
    (analysis,) = evaluate_robustness(translator, twins=[(typed, PAIRS)], noise="none").data["analyses"]
    tokenizer, prefix = translator.codec.tokenizer, translator.codec.source_prefix

    @torch.no_grad()
    def read(source, target):
        inputs = tokenizer(prefix + source, text_target=target, return_tensors="pt")
        output = translator.model(**inputs)
        chosen = output.logits[0].log_softmax(-1).gather(1, inputs["labels"].T)
        return output.encoder_last_hidden_state[0].mean(0), chosen[family == "mbart" :].sum()

    clean, noisy = ([read(*pair) for pair in view] for view in (PAIRS, typed))
    distances = [float((a - b).norm()) for (a, _), (b, _) in zip(clean, noisy, strict=True)]
    assert analysis["distances"] == pytest.approx(distances, abs=1e-3)
    assert analysis["ssr_distance"] == pytest.approx(np.mean(distances), abs=1e-3)
    for name, view in [("confidence_clean", clean), ("confidence_noisy", noisy)]:
        assert analysis[name] == pytest.approx(np.mean([float(value) for _, value in view]), abs=1e-3)


def test_unknown_characters_skipped_rows_and_long_lines_are_counted(toy_models):
    pairs = [("the dog ☃", "der hund ☃ ☃"), ("", "leer"), ("the cat。" * 200, "katze")]
    report = evaluate_robustness(toy_models[0], pairs, noise="none", raw=True)
    tokenizer = load_translator(toy_models[0]).codec.tokenizer
    for side, key in enumerate(["source_unk_rate", "target_unk_rate"]):
        ids = [i for pair in pairs[::2] for i in tokenizer.encode(pair[side], add_special_tokens=False)]
        assert 0 < report.scores[0][key] == ids.count(tokenizer.unk_token_id) / len(ids)
    assert report.scores[0]["split"] == 1
    assert all(words in str(report) for words in ("skipped: 1 with an empty side", "in parts", "are <unk>"))


METRIC = """
import datasets
import evaluate

class Lengths(evaluate.Metric):
    def _info(self):
        text = datasets.Value("string")
        features = {"sources": text, "predictions": text, "references": %s}
        return evaluate.MetricInfo("", "", features=datasets.Features(features))

    def _compute(self, sources, predictions, references):
        return {"count": 0, "mean_score": len("".join(predictions + sources + [r[0] for r in references]))}
"""


@pytest.mark.parametrize("feature", ["text", "datasets.Sequence(text)"])
def test_a_local_metric_module_scores_every_row(toy_models, tmp_path, feature):
    (tmp_path / "lengths.py").write_text(METRIC % feature)
    report = evaluate_robustness(toy_models[0], PAIRS, noise="delete", metrics=tmp_path / "lengths.py")
    references = len(PAIRS) if feature == "text" else sum(len(target) for _, target in PAIRS)
    for row in report.scores:
        texts = report.files[row["source_file"]] + report.files[row["output_file"]]
        assert row["lengths"] == len("".join(texts)) + references
    assert "lengths" in report.table()


@pytest.fixture(scope="module")
def small(toy_models):
    return evaluate_robustness(toy_models[0], PAIRS, noise="none")


@pytest.mark.parametrize("name", ["report.json", "report.html", "outputs/data/reference.txt", "outputs"])
def test_a_users_files_are_never_overwritten(small, tmp_path, name):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(RobustMTError, match="no part of a robust-mt report"):
        small.save(tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


def test_a_new_report_replaces_only_the_old_one(small, full, tmp_path):
    with pytest.raises(RobustMTError, match="report of a training run"):
        small.save(full[1])
    Report(small.data, [], {"outputs/old/as-given/source.txt": ["stale"]}).save(tmp_path)
    (tmp_path / "outputs/notes.txt").write_text("mine")
    small.save(tmp_path)
    assert sorted(path.name for path in (tmp_path / "outputs").iterdir()) == [".index", "data", "notes.txt"]


def test_a_save_that_is_killed_at_any_file_can_be_repeated(small, tmp_path, monkeypatch):
    replace = files.Path.replace
    for survivors in range(len(small.files) + 4):
        folder, left = tmp_path / str(survivors), iter(range(survivors, -1, -1))
        with monkeypatch.context() as patch, pytest.raises(SystemExit):
            patch.setattr(
                files.Path, "replace", lambda *a, left=left: replace(*a) if next(left) else sys.exit()
            )
            small.save(folder)
        assert not (folder / "report.json").exists()
        small.save(folder)
        assert not list(folder.rglob("*.partial"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--ratios", "10"], "from 0 to 1"),
        (["--noise", "papper"], "paper"),
        (["--max-sentences", "0"], "at least 1"),
        (["--model", "./missing"], "no folder"),
        (["--test", "./missing"], "no such file"),
        (["--output-dir", __file__], "not a folder"),
    ],
)
def test_mistakes_are_refused_before_any_decoding(
    toy_models, toy_files, monkeypatch, capsys, options, message
):
    monkeypatch.delattr(Engine, "generate")
    assert (
        main(["evaluate", "--model", str(toy_models[0]), "--test", str(toy_files / "clean"), *options]) == 1
    )
    assert message in capsys.readouterr().err


def test_a_test_set_over_the_limit_is_refused(toy_models, monkeypatch):
    monkeypatch.setattr(conditions, "MAX_SENTENCES", 5)
    with pytest.raises(RobustMTError, match="--max-sentences"):
        evaluate_robustness(toy_models[0], PAIRS)
