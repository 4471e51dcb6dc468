"""The speed-ups change nothing but the time, and one switch turns them all off."""

import pytest
import torch
from torch import nn

from robust_mt import translate_texts
from robust_mt.speedups.matmul import fast_matmuls
from tests import reference
from tests.runs import at_step, first_gradient, make_trainer, whole_batch
from tests.toy import toy_pairs


def flat(gradients, names):
    return torch.cat([gradients[name].flatten().double() for name in names])


@pytest.mark.parametrize("family", ["marian", "t5"])
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-4), ("bf16", 0.05)])
def test_on_or_off_the_loss_and_gradient_are_those_of_float64(
    tiny_model, tmp_path, monkeypatch, device, family, precision, tolerance
):
    for switch in "10":
        monkeypatch.setenv("ROBUST_MT_SPEEDUPS", switch)
        settings = {"max_tokens": 999, "precision": precision, "use_cpu": device == "cpu"}
        trainer = make_trainer(tiny_model(family), tmp_path, toy_pairs(8), **settings)
        found, batch = first_gradient(trainer), whole_batch(trainer)
        exact = reference.in_float64(tiny_model(family)).model
        loss = reference.data_switch_loss(exact, batch, "noised", 1.5, 0) / len(batch["target_positions"])
        expected = reference.gradients(exact, loss)
        ours, theirs = flat(found, expected), flat(expected, expected)
        assert (ours - theirs).norm() < tolerance * theirs.norm()
        assert trainer.state.log_history[0]["loss"] == pytest.approx(loss.item(), rel=tolerance / 10)

        model = trainer.model
        assert model.get_decoder().config._attn_implementation == "sdpa"
        assert not any({"forward", "weight"} & set(vars(layer)) for layer in model.modules())
        assert not model.get_encoder().embed_tokens.sparse


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_with_the_switch_off_the_layers_and_dropout_are_stock(tiny_model, tmp_path, monkeypatch, precision):
    def changes(switch):
        monkeypatch.setenv("ROBUST_MT_SPEEDUPS", switch)
        trainer, found = make_trainer(tiny_model("t5"), tmp_path, max_steps=1, precision=precision), set()
        encoder = trainer.model.get_encoder()

        def look(layer, *_):
            found.update({"forward", "weight"} & set(vars(layer)))
            found.update(["sparse"] * encoder.embed_tokens.sparse)
            found.update({encoder.config._attn_implementation} - {"sdpa"})
            found.update(["dropout"] * torch.overrides.has_torch_function((layer.weight,)))

        encoder.block[0].layer[0].SelfAttention.q.register_forward_hook(look)
        trainer.train()
        return found

    assert changes("1") >= {"sparse", "eager", "dropout"} and not changes("0")


@pytest.mark.parametrize("beams", [1, 3])
def test_on_or_off_the_translations_are_the_same(half_trained, monkeypatch, device, beams):
    translator, texts = half_trained("marian"), [source for source, _ in toy_pairs(10)]
    options = {"raw": True, "num_beams": beams, "device": device, "precision": "fp32"}
    fast = translate_texts(translator, texts, **options)
    monkeypatch.setenv("ROBUST_MT_SPEEDUPS", "0")
    monkeypatch.setattr("robust_mt.decoding.engine.search", None)
    assert any(fast) and translate_texts(translator, texts, **options) == fast


def test_a_model_may_change_a_fast_layers_output_in_place():
    layer, inputs = nn.Linear(3, 2), torch.ones(2, 4, 3)
    with fast_matmuls(layer):
        layer(inputs).mul_(2).sum().backward()
    assert (layer.weight.grad == 16).all() and (layer.bias.grad == 16).all()


def test_a_layer_that_is_unfrozen_during_training_is_trained(marian, tmp_path):
    trainer = make_trainer(marian, tmp_path, precision="bf16")
    weight = trainer.model.get_encoder().layers[0].fc1.weight
    trainer.optimizer, before = torch.optim.SGD(trainer.model.parameters(), 0.1), weight.detach().clone()
    weight.requires_grad_(False)
    trainer.add_callback(at_step(1, 2, lambda **_: weight.requires_grad_(weight.equal(before))))
    trainer.train()
    assert not weight.equal(before)
