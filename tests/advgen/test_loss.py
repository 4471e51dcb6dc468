import pytest
import torch
from torch.nn.functional import cross_entropy

from robust_mt import Objective, RobustMTError, load_translator
from robust_mt.advgen import AdvGen, AdvGenSettings
from tests import reference
from tests.advgen.helpers import assert_same_gradients, build, step, take_gradients
from tests.reference import ADVERSARIAL, in_float64


def lm_loss(translator, lm, side, batch, shared):
    """Over all of the user's text, with full logits."""
    table = translator.network.embedding(side).weight
    table = table if shared else table.detach()
    ids = batch["input_ids"] if side == "source" else batch["labels"].clamp_min(0)
    real = batch["attention_mask"] == 1 if side == "source" else batch["labels"] >= 0
    text = real & ~torch.isin(ids, torch.tensor(sorted(translator.codec.reserved_ids(side))))
    text[:, : getattr(translator.codec, f"{side}_specials")[0]] = False
    return cross_entropy((lm(ids, real, table) @ table.T + lm.prior)[text], ids[text], reduction="sum")


@pytest.mark.parametrize(
    ("family", "shared"), [("t5", False), ("t5", True), ("mbart", False), ("other", True)]
)
def test_the_four_terms_and_their_gradients_are_the_papers(tiny_model, family, shared):
    translator = in_float64(tiny_model(family))
    model, objective = translator.model, Objective("ce(clean) + 0.5 * ce(noised)", label_smoothing=0.1)
    hook, batch = build(translator, objective, advgen_lm_sample=1.0, advgen_lm_trains_embeddings=shared)
    terms, seen = step(hook, translator, batch)
    found = take_gradients(model, hook.weights)

    batch["noised_input_ids"], batch["noised_decoder_input_ids"] = seen["encoder"][-1], seen["decoder"][-1]
    batch["noised_attention_mask"] = batch["attention_mask"]
    expected = {
        f"ce_{v}": reference.ce(reference.logits(model, batch, v), batch, 0.1) for v in ("clean", "noised")
    }
    expected |= {
        f"lm_{s}": lm_loss(translator, hook.weights[s], s, batch, shared) for s in ("source", "target")
    }
    expected["loss"] = sum(expected.values()) - 0.5 * expected["ce_noised"]
    torch.testing.assert_close(terms, expected)
    expected["loss"].backward()
    assert_same_gradients(found, take_gradients(model, hook.weights))


def test_the_lms_give_the_model_no_gradient_by_default(tiny_model):
    translator, gradients = in_float64(tiny_model("marian")), []
    for lm_loss_is_on in (True, False):
        hook, batch = build(translator, advgen_lm_loss=lm_loss_is_on)
        terms, _ = step(hook, translator, batch)
        assert ("lm_source" in terms) == bool(take_gradients(hook.weights)) == lm_loss_is_on
        gradients.append(take_gradients(translator.model))
    torch.testing.assert_close(*gradients, rtol=0, atol=0)


def test_marians_pad_row_stays_fixed_when_the_lms_train_the_embeddings(tiny_model):
    translator = in_float64(tiny_model("marian"))
    hook, batch = build(translator, advgen_lm_trains_embeddings=True)
    step(hook, translator, batch)
    assert not translator.network.embedding("target").weight.grad[translator.codec.pad_id].any()


def test_the_sampled_lm_loss_estimates_the_whole(tiny_model):
    translator = in_float64(tiny_model("marian"))
    rows = [{"source": "the dog sees the red cat", "target": "der hund"}] * 500
    hook, batch = build(translator, rows=rows, advgen_lm_sample=0.25, advgen_target_ratio=0)
    terms, _ = step(hook, translator, batch)
    whole = lm_loss(translator, hook.weights.source, "source", batch, False)
    assert terms["lm_source"].item() == pytest.approx(whole.item(), rel=0.1)


def test_the_data_switch_loss_is_taken_on_the_attack(tiny_model):
    translator = in_float64(tiny_model("t5"))
    hook, batch = build(translator, Objective(ADVERSARIAL, 1.5))
    terms, seen = step(hook, translator, batch)
    found = take_gradients(translator.model)
    batch |= {
        "noised_input_ids": seen["encoder"][-1].chunk(2)[1],
        "noised_attention_mask": batch["attention_mask"],
    }
    expected = reference.data_switch_loss(translator.model, batch, "noised", 1.5, 0.0)
    assert set(terms) == {"loss", "ce", "kl", "lm_source"} and terms["kl"] > 0
    torch.testing.assert_close(terms["loss"], expected + terms["lm_source"])
    assert_same_gradients(found, reference.gradients(translator.model, expected))


def test_a_batch_with_nothing_to_replace_trains(tiny_model):
    translator = in_float64(tiny_model("marian"))
    hook, batch = build(translator, rows=[{"source": "", "target": ""}])
    terms, _ = step(hook, translator, batch)
    assert terms["ce_clean"] == terms["ce_noised"] > terms["lm_source"] == terms["lm_target"] == 0


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_mixed_precision_gives_nearly_the_same_step(tiny_model, family):
    translator = load_translator(tiny_model(family), "en", "de")
    hook, batch = build(translator)
    exact, seen = step(hook, translator, batch)
    expected = take_gradients(translator.model, hook.weights)
    with torch.autocast("cpu", torch.bfloat16):
        terms, rounded = step(hook, translator, batch)
    found = take_gradients(translator.model, hook.weights)
    torch.testing.assert_close(terms, exact, rtol=0.03, atol=0)
    for stack in seen:
        assert (rounded[stack][-1] == seen[stack][-1]).float().mean() > 0.9
    assert found.keys() == expected.keys()
    flat = [torch.cat([each[name].flatten() for name in expected]) for each in (found, expected)]
    assert torch.cosine_similarity(*flat, 0) > 0.9


def test_the_work_has_no_loop_over_sentences_and_reads_no_value_back(tiny_model):
    translator, counts = in_float64(tiny_model("t5")), []
    for copies in (1, 4):
        rows = [
            {"source": "the dog", "target": "der hund"},
            {"source": "the old dog", "target": "alt"},
        ] * copies
        hook, batch = build(translator, rows=rows, advgen_lm_sample=1.0)
        translator.model.zero_grad()
        with reference.Operations() as ours:
            step(hook, translator, batch)
        counts.append(len(ours.names))
    assert counts[0] == counts[1]
    assert not ours.waits()


def test_misuse_is_named(tiny_model):
    translator = in_float64(tiny_model("t5"))
    hook, batch = build(translator)
    with pytest.raises(RobustMTError, match="AdvGenCollator"):
        hook.passes(translator.network, reference.toy_batch(translator))
    with pytest.raises(RobustMTError, match="warm_up"):
        AdvGen(translator).passes(translator.network, batch)
    with pytest.raises(RobustMTError, match="nothing to change"):
        AdvGen(translator, AdvGenSettings(advgen_source=False, advgen_target_ratio=0))
