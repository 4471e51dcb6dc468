"""Safe selection: a model that has lost a skill is not delivered, however well it scores."""

import re
from difflib import get_close_matches
from importlib.resources import files

import pytest
from sacrebleu import corpus_chrf

from robust_mt import load_translator, read_corpus, robustify, translate_texts
from robust_mt.decoding.engine import Engine
from robust_mt.decoding.sampling import Sampler
from robust_mt.evaluation.checks.suite import CheckSuite
from tests.runs import DEFAULT, EN_DE, differ, on, run, saved_weights
from tests.toy import WORDS, toy_pairs

pytestmark = pytest.mark.usefixtures("no_report")

SAFE = DEFAULT | {"selection": "safe", "metric_for_best_model": "chrf", "num_stages": 1, "stage_steps": 2}
SAFE |= {"rehearsal": 0, "focus": False, "max_valid_pairs": 40}


def word_for_word(text):
    return re.sub(r"(?<![^ ])[A-Za-z]+(?=[.:]?(?: |$))", lambda w: WORDS.get(w[0].lower(), w[0]), text)


DAMAGE = {
    "none": lambda text: text,
    "placeholder": lambda text: re.sub(r"\S*[%{$]\S*", "", text),
    "dropped_sentences": lambda text: text.split(". ")[0],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_checkpoint_that_fails_a_check_is_not_selected(marian, tmp_path, monkeypatch, caplog, damage):
    """Training lifts the score in each case: the original has the wrong word for a dog."""
    trained = []

    def translate(engine, texts, *_, **__):
        outputs = map(word_for_word, texts)
        outputs = (
            map(DAMAGE[damage], outputs) if trained else (text.replace("hund", "wolf") for text in outputs)
        )
        return [engine.join([])._replace(text=text) for text in outputs]

    monkeypatch.setattr(Engine, "translate", translate)
    caplog.set_level("INFO")
    begin = on("train_begin", lambda *_, **__: trained.append(True))
    summary = run(marian, tmp_path, toy_pairs(600), callbacks=[begin], **SAFE).summary
    last = summary["stages"][0]["history"][-1]
    assert last["eval_score"] > summary["original_scores"]["eval_score"]
    assert (summary["delivered"] == "original") == (damage != "none")
    if damage != "none":
        assert damage in caplog.text and "failed a check" in summary["outcome"]


@pytest.mark.parametrize("words_lost, is_delivered", [(False, True), (True, False)])
def test_without_references_a_worse_clean_translation_is_still_noticed(
    marian, tmp_path, monkeypatch, words_lost, is_delivered
):
    """The original stumbles on noise. The trained model does not, but may have lost a word of the 24."""
    trained, sources = [], [source for source, _ in toy_pairs(400, seed=5)]

    def translate(engine, texts, *_, **__):
        if trained:
            texts = (" ".join(get_close_matches(word, WORDS, 1, 0)[0] for word in t.split()) for t in texts)
        outputs = (
            word_for_word(t).replace("schnell", "xx" if trained and words_lost else "schnell") for t in texts
        )
        return [engine.join([])._replace(text=text) for text in outputs]

    monkeypatch.setattr(Engine, "translate", translate)
    monkeypatch.setattr(CheckSuite, "failed", lambda *_: [])
    begin = on("train_begin", lambda *_, **__: trained.append(True))
    summary = run(marian, tmp_path, [sources], callbacks=[begin], noise="typos", **SAFE).summary
    last = summary["stages"][0]["history"][-1]
    assert last["eval_noised"] > summary["original_scores"]["eval_noised"] and last["eval_clean"] > 85
    assert (summary["delivered"] != "original") == is_delivered


def test_samples_vary_with_the_seed_alone(half_trained):
    translator, texts = half_trained("marian"), [source for source, _ in toy_pairs(12)]
    first, again, other = ([t.text for t in Sampler(translator, seed).translate(texts)] for seed in (0, 0, 1))
    assert first == again and other != first != translate_texts(translator, texts, raw=True)


def test_a_sure_model_samples_its_best_guess(toy_models):
    translator, texts = load_translator(toy_models[0]), [source for source, _ in toy_pairs(20)]
    pairs = zip(
        Sampler(translator, 0).translate(texts), translate_texts(translator, texts, raw=True), strict=True
    )
    assert sum(sample.text == best for sample, best in pairs) >= 15


@pytest.mark.hub
def test_the_default_recipe_makes_t5_small_more_robust_and_keeps_its_clean_score(tmp_path):
    demo, name = files("robust_mt") / "demo", "google-t5/t5-small"
    typed, clean = (
        read_corpus(str(demo / "test.tsv"), columns=f"{c},de").pairs[:50] for c in ("typed", "en")
    )
    sizes = {"max_train_tokens": 8000, "max_valid_pairs": 30, "eval_steps": 100, "num_stages": 1}
    result = robustify(name, str(demo / "train.tsv"), output_dir=tmp_path, seed=1, **EN_DE, **sizes)
    before, after = (
        [
            corpus_chrf(translate_texts(model, test["source"], raw=True, **EN_DE), [test["target"]]).score
            for test in (typed, clean)
        ]
        for model in (name, result.model_dir)
    )
    assert after[0] > before[0] + 5 and after[1] > before[1] - 1


@pytest.mark.parametrize(
    "selection, damaged, delivered",
    [
        ("guarded", {2, 3}, "stage-1/"),
        ("guarded", {1}, "stage-3/"),
        ("guarded", {1, 2, 3}, "original"),
        ("best", {1, 2, 3}, "stage-3/"),
    ],
)
@pytest.mark.parametrize("damage", [DAMAGE["placeholder"], lambda text: text[:5]], ids=["check", "clean"])
def test_the_papers_stages_go_on_from_a_worse_model_but_do_not_deliver_it(
    marian, tmp_path, monkeypatch, selection, damaged, delivered, damage
):
    stage = [0]

    def translate(engine, texts, *_, **__):
        outputs = (word_for_word(text).replace("hund", "hund" if stage[0] else "wolf") for text in texts)
        return [engine.join([])._replace(text=damage(t) if stage[0] in damaged else t) for t in outputs]

    monkeypatch.setattr(Engine, "translate", translate)
    begin = on("train_begin", lambda args, *_, **__: stage.insert(0, args.stage))
    settings = SAFE | {"recipe": "data-switch", "num_stages": 3, "keep_stages": 1, "selection": selection}
    if selection == "guarded":
        del settings["selection"]
    summary = run(marian, tmp_path, toy_pairs(600), callbacks=[begin], **settings).summary
    assert [each["started_from"] for each in summary["stages"]] == [
        None,
        *(f"stage-{k}/checkpoint-2" for k in (1, 2)),
    ]
    assert summary["delivered"].startswith(delivered)
    origin = marian if delivered == "original" else tmp_path / summary["delivered"]
    assert not differ(saved_weights(origin), saved_weights(tmp_path / "model"))
