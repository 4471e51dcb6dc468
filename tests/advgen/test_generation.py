import pytest
import torch

from robust_mt import Objective
from robust_mt.advgen.generation import Adversary, draw_positions
from robust_mt.models.adapters import add_lora
from tests.advgen.helpers import build, examples, step
from tests.advgen.literal import Literal
from tests.reference import ADVERSARIAL, in_float64
from tests.tiny import FAMILIES

ODD = [
    {"source": "the 猫 sees </s> 猫", "target": "der 猫 sieht"},
    {"source": "猫", "target": "hund und katze"},
]


def adversarial_inputs(translator, **keys):
    hook, batch = build(translator, **keys)
    _, seen = step(hook, translator, batch)
    return batch, seen["encoder"][-1], seen["decoder"][-1]


@pytest.mark.parametrize("family", FAMILIES)
def test_batched_code_picks_the_tokens_of_the_literal_algorithms(tiny_model, family):
    translator = in_float64(tiny_model(family))
    hook, batch = build(translator, rows=examples(4) + ODD, advgen_lambda=0.3)
    _, seen = step(hook, translator, batch)
    source, prefix = seen["encoder"][-1], seen["decoder"][-1]

    literal = Literal(tiny_model(family), translator.codec, hook.weights, hook.settings)
    expected_source, expected_prefix = batch["input_ids"].clone(), batch["decoder_input_ids"].clone()
    for row in range(len(source)):
        x, z = literal(batch, row)
        expected_source[row, : len(x)], expected_prefix[row, : len(z)] = torch.tensor(x), torch.tensor(z)
    assert source.tolist() == expected_source.tolist() != batch["input_ids"].tolist()
    assert prefix.tolist() == expected_prefix.tolist() != batch["decoder_input_ids"].tolist()


@pytest.mark.parametrize("choice", ["gradient", "random"])
@pytest.mark.parametrize("family", ["t5", "marian-multi", "mbart", "m2m100"])
def test_prefix_tags_and_special_tokens_are_never_replaced_or_proposed(tiny_model, family, choice):
    translator = in_float64(tiny_model(family))
    codec = translator.codec
    everything = {"ratio": 1.0, "advgen_target_ratio": 1.0, "advgen_candidates": 10_000, "advgen_lambda": 0}
    batch, source, prefix = adversarial_inputs(
        translator, rows=examples(20) + ODD, advgen_choice=choice, **everything
    )
    for side, old, new, start in [
        ("source", batch["input_ids"], source, codec.source_specials[0]),
        ("target", batch["decoder_input_ids"], prefix, codec.target_specials[0] + 1),
    ]:
        reserved = torch.tensor(sorted(codec.reserved_ids(side)))
        text = ~torch.isin(old, reserved) & (torch.arange(old.shape[1]) >= start)
        assert (old != new).equal(text)
        assert not torch.isin(new[text], reserved).any()


@pytest.mark.parametrize("family", ["marian", "t5", "mbart"])
def test_a_search_step_takes_the_gradient_at_the_candidates_mean(tiny_model, family):
    translator = in_float64(tiny_model(family))
    hook, batch = build(translator, rows=examples(1), ratio=1.0, advgen_search_steps=1)
    found = step(hook, translator, batch)[1]["encoder"][-1][0].tolist()

    literal = Literal(tiny_model(family), translator.codec, hook.weights, hook.settings)
    x, z, y = (batch[name][0].tolist() for name in ("input_ids", "decoder_input_ids", "labels"))
    places, q = range(translator.codec.source_specials[0], len(x) - 1), literal.lm("source", x)
    embed = literal.embed["source"]
    point = embed(torch.tensor([x])).detach()
    for i in places:
        point[0, i] = (
            embed(torch.tensor([c for c in q[i].topk(11).indices if c != x[i]][:10])).mean(0).detach()
        )
    _, gradient, _ = literal.run(x, z, y, point.requires_grad_())
    ones = [1] * len(x)
    assert found == literal.advgen("source", x, places, 1.0, q, ones, gradient, ones)
    assert found != literal(batch, 0)[0]


def test_random_choice_takes_other_candidates_at_the_same_positions(tiny_model):
    translator = in_float64(tiny_model("t5"))
    batch, by_gradient, _ = adversarial_inputs(translator)
    _, at_random, _ = adversarial_inputs(translator, advgen_choice="random")
    assert (by_gradient != batch["input_ids"]).equal(at_random != batch["input_ids"])
    assert not by_gradient.equal(at_random)
    only = [
        adversarial_inputs(translator, advgen_choice=c, advgen_candidates=1) for c in ("gradient", "random")
    ]
    assert only[0][1].equal(only[1][1]) and only[0][2].equal(only[1][2])


@pytest.mark.parametrize("weights", [[0.6, 0.3, 0.1, 0.0], [0.0, 0.0, 0.0, 0.0]])
def test_positions_are_drawn_in_proportion_to_their_weights_or_else_uniformly(tiny_model, weights):
    rows = [{"source": "dog", "target": "der hund und katze"}] * 3000
    _, batch = build(in_float64(tiny_model("marian")), rows=rows, advgen_target_ratio=0.25)
    # The end token has the most weight, and is still never drawn.
    positions = draw_positions(
        batch["target_position_draws"], batch["target_slots"], torch.tensor([*weights, 9.0])
    )
    assert (positions // 5).tolist() == list(range(3000))
    expected = [*(weights if any(weights) else [0.25] * 4), 0]
    assert ((positions % 5).bincount(minlength=5) / 3000).tolist() == pytest.approx(expected, abs=0.03)


def test_an_example_is_changed_in_the_same_way_in_any_batch_and_anew_each_step(tiny_model):
    translator = in_float64(tiny_model("marian"))
    rows = [{**row, "index": n, "step": 3, "steps": 9} for n, row in enumerate(examples(8))]
    _, source, prefix = adversarial_inputs(translator, rows=rows)
    _, alone, prefix_alone = adversarial_inputs(translator, rows=rows[5:6])
    assert source[5, : alone.shape[1]].equal(alone[0])
    assert prefix[5, : prefix_alone.shape[1]].equal(prefix_alone[0])
    assert not adversarial_inputs(translator, rows=[{**row, "step": 4} for row in rows])[1].equal(source)


@pytest.mark.parametrize("family", ["marian", "t5", "mbart"])
@pytest.mark.parametrize("change", ["frozen embeddings", "lora", "checkpointing", "both"])
def test_frozen_weights_and_checkpointing_change_no_choice(tiny_model, family, change):
    _, *expected = adversarial_inputs(in_float64(tiny_model(family)))
    translator = in_float64(tiny_model(family))
    if change == "frozen embeddings":
        translator.network.embedding("source").requires_grad_(False)
    if change in ("lora", "both"):
        translator.model = add_lora(translator.model, 2, 4, 0.0, False).double()
    if change in ("checkpointing", "both"):
        translator.model.gradient_checkpointing_enable()
        translator.model.train()
    _, source, prefix = adversarial_inputs(translator)
    assert source.equal(expected[0]) and prefix.equal(expected[1])


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_generation_leaves_no_trace_on_the_model(tiny_model, family):
    translator = in_float64(tiny_model(family))
    model, network = translator.model, translator.network
    hook, batch = build(translator, advgen_lm_trains_embeddings=True)
    adversary = Adversary(network, hook.weights, hook.settings, batch)
    source = adversary.source()
    adversary.target(source, network.encode(source, batch["attention_mask"]))
    assert all(p.grad is None for p in [*model.parameters(), *hook.weights.parameters()])
    assert model.get_decoder().config._attn_implementation == "sdpa"
    assert not network.embedding("source")._forward_hooks


def test_a_step_reuses_the_clean_gradient_and_encodes_the_changed_source_once(tiny_model):
    translator = in_float64(tiny_model("t5"))
    _, seen = step(build(translator)[0], translator, build(translator)[1])
    assert (len(seen["encoder"]), len(seen["decoder"])) == (2, 3)


def test_another_objective_gets_the_same_attack_without_dropout_and_a_clean_decoder_input(tiny_model):
    translator = in_float64(tiny_model("marian"))
    batch, source, _ = adversarial_inputs(translator)
    for module in translator.model.train().get_encoder().layers:
        module.dropout = 0.5
    _, views, prefixes = adversarial_inputs(translator, objective=Objective(ADVERSARIAL))
    assert views.equal(torch.cat([batch["input_ids"], source]))
    assert prefixes.equal(batch["decoder_input_ids"].repeat(2, 1))
    assert module.dropout == 0.5
