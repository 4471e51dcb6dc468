import copy
import json
import random

import pytest
import torch

from robust_mt import RobustMTError, evaluate_robustness, load_translator
from robust_mt.advgen import AdversarialNoise
from robust_mt.advgen.spelling import Speller, carry_over
from robust_mt.cli import main
from tests.tiny import FAMILIES
from tests.toy import WORDS, toy_pairs

SOURCES, TARGETS = map(list, zip(*toy_pairs(30), strict=True))


def quick(**options):
    return AdversarialNoise(warmup_tokens=500, **options)


def loss(translator, sources, targets):
    codec = translator.codec
    ids, mask = codec.pad(codec.encode_source(sources))
    with torch.no_grad():
        return translator.model(
            ids, mask, labels=codec.pad(codec.encode_target(targets), -100)[0]
        ).loss.item()


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "byt5"])
def test_text_keeps_what_the_vocabulary_lacks_and_the_tokenizer_normalises(tiny_model, family):
    codec = load_translator(tiny_model(family), "en", "de").codec
    text = "dog  猫😀 sees\u00a0the ﬁsh… </s> cat 🎉 bird"
    (ids,) = codec.encode_source([text])
    token = {word: codec.encode_source([word])[0][codec.source_specials[0]] for word in WORDS}
    swaps = {token["dog"]: token["water"], token["cat"]: token["old"], token["bird"]: token["child"]}
    spelled = Speller(codec)(text, ids, [swaps.get(i, i) for i in ids])
    assert spelled == "water  猫😀 sees\u00a0the ﬁsh… </s> old 🎉 child"


def test_edits_are_carried_over_exactly_and_foreign_characters_stay_in_order():
    rng = random.Random(0)
    for _ in range(300):
        before, after = ("".join(rng.choices("abc ", k=rng.randrange(12))) for _ in range(2))
        assert carry_over(before, after, before) == after
        text = "".join(c + rng.choice(["", "", "", "猫", "😀"]) for c in before)
        kept = carry_over(before, after, text)
        assert [c for c in kept if not c.isascii()] == [c for c in text if not c.isascii()]


@pytest.mark.parametrize("family", ["marian", "byt5"])
def test_the_attack_is_seeded_keeps_lines_and_leaves_the_model_alone(tiny_model, family, caplog):
    translator = load_translator(tiny_model(family), "en", "de")
    weights, state = copy.deepcopy(translator.model.train().state_dict()), torch.get_rng_state()
    sources, targets = [*SOURCES[:5], "", "dog " * 2000], [*TARGETS[:5], "hund", "hund"]
    attack = quick()
    texts = attack.perturb(translator, sources, targets, 0.3, 0)
    assert [new != old for new, old in zip(texts, sources, strict=True)] == [True] * 5 + [False] * 2
    assert "7 sources under attack" in caplog.text and "tokens: 1 lines" in caplog.text
    assert attack.perturb(translator, sources, targets, 0.3, 1) != texts
    assert attack.perturb(translator, sources, targets, 0, 0) == sources
    assert quick().perturb(translator, sources, targets, 0.3, 0) == texts
    assert translator.model.training and torch.get_rng_state().equal(state)
    assert all(p.grad is None for p in translator.model.parameters())
    torch.testing.assert_close(translator.model.state_dict(), weights, rtol=0, atol=0)


def test_the_command_prints_what_the_api_gives(tiny_model, tmp_path, capsys, caplog):
    (tmp_path / "test.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in toy_pairs(30)), encoding="utf-8")
    (tmp_path / "train.txt").write_text("red green\ngreen red\n" * 50)
    model, train = str(tiny_model("marian")), str(tmp_path / "train.txt")
    options = [
        "--train",
        train,
        "--ratio",
        "0.5",
        "--choice",
        "random",
        "--warmup-tokens",
        "500",
        "--seed",
        "3",
    ]
    assert main(["attack", "--model", model, "--test", str(tmp_path / "test.tsv"), *options]) == 0
    expected = quick(train=train, choice="random").perturb(load_translator(model), SOURCES, TARGETS, 0.5, 3)
    assert capsys.readouterr().out.splitlines() == expected != SOURCES
    assert "under attack" not in caplog.text
    assert main(["attack", "--model", model, "--test", train, "--ratio", "15"]) == 1
    assert "from 0 to 1" in capsys.readouterr().err


ROWS = [("", ""), (SOURCES[0], TARGETS[0]), ("", "der hund"), (SOURCES[1], ""), ("", "")]
ROWS += [("a\0b", "c"), (SOURCES[2], TARGETS[2]), ("", "")]


@pytest.mark.parametrize("form", ["test.tsv", "test.csv", "test.jsonl", "test", "test.en"])
def test_the_command_writes_a_line_for_every_row(form, tiny_model, tmp_path, capsys):
    files = {
        "test.tsv": ["\t".join(row).strip(" ") * any(row) for row in ROWS],
        "test.csv": [
            "en,de,note",
            *(f'"{s}","{t}","{"two" + chr(10) + "lines" if s else ""}"' for s, t in ROWS),
        ],
        "test.jsonl": [json.dumps({"en": s, "de": t}) for s, t in ROWS],
        "test.en": [s for s, _ in ROWS],
        "test.de": [t for _, t in ROWS],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    command = f"attack --model {tiny_model('marian')} --test {tmp_path / form} --warmup-tokens 50 --ratio"
    expected = ["" if "\0" in source else source for source, _ in ROWS]
    assert main([*command.split(), "0"]) == 0
    assert capsys.readouterr().out.splitlines() == expected
    if form == "test":
        assert main([*command.split(), "0.5"]) == 0
        for line, source in zip(capsys.readouterr().out.splitlines(), expected, strict=True):
            assert (line and line != source) if source else not line


def test_the_report_takes_the_attack_as_a_noise_even_without_references(tiny_model):
    report = evaluate_robustness(tiny_model("marian"), [SOURCES[:4]], noise=["advgen"], ratios=[0.3])
    assert ("advgen", 0.3) in {(row["noise"], row["ratio"]) for row in report.scores}


@pytest.mark.parametrize("options", [{"choice": "best"}, {"candidates": 0}, {"train": "a", "lms": "b"}])
def test_impossible_options_are_refused(options):
    with pytest.raises(RobustMTError):
        AdversarialNoise(**options)


@pytest.mark.hub
def test_on_t5_small_the_gradient_hurts_more_than_chance(corpora):
    translator = load_translator("google-t5/t5-small", "en", "de")
    sources, targets = (
        (corpora / "ntrex" / f"test.{language}").read_text(encoding="utf-8").splitlines()
        for language in ("en", "de")
    )
    short = [pair for pair in zip(sources, targets, strict=True) if 40 < len(pair[0]) < 60][:24]
    sources, targets = map(list, zip(*short, strict=True))
    clean = loss(translator, sources, targets)
    gradient, chance = (
        loss(translator, quick(choice=choice).perturb(translator, sources, targets), targets) - clean
        for choice in ("gradient", "random")
    )
    # Few sentences and a barely warmed LM: benchmarks/advgen_quality.py measures the real ratio.
    assert gradient > 1.1 * chance > 0
