"""Adversarial stability training, against its formulas written out one sentence at a time."""

from collections import Counter

import pytest
import torch
from safetensors.torch import load_file

from robust_mt import Objective
from robust_mt.data.token_noise import SimilarTokens
from robust_mt.layout import MODEL
from robust_mt.losses.hook import HOOK_WEIGHTS
from robust_mt.losses.objective import run_views
from tests.reference import forward, in_float64, toy_batch
from tests.runs import RECIPE, at_step, differ, make_trainer, run, saved_weights, whole_batch


def probability(discriminator, states):
    features = []
    for layer in discriminator.convolutions:
        size = layer.kernel_size[0]
        padded = torch.cat([states, states.new_zeros(size, states.shape[1])])
        windows = [
            (layer.weight * padded[i : i + size].T).sum((1, 2)) + layer.bias for i in range(len(states))
        ]
        features.append(torch.stack(windows).relu().amax(0))
    return discriminator.output(torch.cat(features)).sigmoid()[0]


@pytest.mark.parametrize("family", ["marian", "t5"])
def test_the_discriminator_descends_its_loss_and_the_encoder_ascends_it(tiny_model, family):
    translator = in_float64(tiny_model(family))
    model, batch = translator.model, toy_batch(translator)
    objective = Objective("invariance(clean, noised)", width=model.config.d_model)
    discriminator, expected = objective.weights.double(), 0
    for view, mask in ("clean", "attention_mask"), ("noised", "noised_attention_mask"):
        for states, real in zip(
            forward(model, batch, view).encoder_last_hidden_state, batch[mask], strict=True
        ):
            p = probability(discriminator, states[real == 1])
            expected -= (p if view == "clean" else 1 - p).log()
    found = objective(translator.network, batch)["loss"]
    torch.testing.assert_close(found, expected)
    encoder = [p for name, p in model.get_encoder().named_parameters() if "embed" not in name]
    for weights, sign in (list(discriminator.parameters()), 1), (encoder, -1):
        ours, literal = (torch.autograd.grad(v, weights, retain_graph=True) for v in (found, sign * expected))
        torch.testing.assert_close(ours, literal, rtol=1e-4, atol=1e-5)


def test_replacements_follow_the_softmax_of_cosine_similarity(marian):
    codec = in_float64(marian).codec
    ordinary = sorted(set(range(codec.vocab_size("source"))) - codec.reserved_ids("source"))
    near = set(ordinary[: len(ordinary) // 2])
    table = torch.tensor([[3.0 if i in near else -0.5] for i in range(codec.vocab_size("source"))])
    noise, ids = SimilarTokens(codec, table), [ordinary[0]] * 10 + codec.encode_source([""])[0]
    drawn = Counter()
    for seed in range(1000):
        noised = noise.source(ids, 0.2, (seed,))
        changed = [new for new, old in zip(noised, ids, strict=True) if new != old]
        assert len(changed) == 2 and noised[-1] == ids[-1] and set(changed) <= set(ordinary)
        drawn.update(new in near for new in changed)
    odds = (len(near) - 1) * torch.e**2 / (len(ordinary) - len(near))
    assert drawn[True] / 2000 == pytest.approx(odds / (1 + odds), abs=0.025)


def test_gaussian_noise_reaches_the_noised_views_embeddings_alone(tiny_model, tmp_path):
    trainer, seen = make_trainer(tiny_model("t5"), tmp_path, noise="gaussian"), []
    network, batch = trainer.translator.network, whole_batch(trainer)
    network.model.get_encoder().block[0].register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    run_views(network, batch, ["clean", "noised"])
    clean, noised = seen[0].chunk(2)
    assert torch.equal(clean, network.embedding("source")(batch["input_ids"]))
    assert (noised - clean).std().item() == pytest.approx(0.01, rel=0.05)


def test_a_run_trains_the_discriminator_resumes_with_it_and_leaves_it_out(marian, tmp_path, no_report):
    settings = {name: value for name, value in RECIPE.items() if name != "stages"}
    settings |= {"recipe": "advst", "selection": "best", "learning_rate": 1e-2}
    run(marian, tmp_path / "whole", **settings)
    with pytest.raises(ZeroDivisionError):
        run(marian, tmp_path / "cut", callbacks=[at_step(1, 3, lambda **_: 1 / 0)], **settings)
    early = load_file(tmp_path / "cut/stage-1/checkpoint-2" / HOOK_WEIGHTS)
    summary = run(marian, tmp_path / "cut", **settings).summary
    assert differ(early, load_file(tmp_path / "cut" / summary["delivered"] / HOOK_WEIGHTS))
    assert not differ(*(saved_weights(tmp_path / name / MODEL) for name in ("whole", "cut")))
    assert not (tmp_path / "cut" / MODEL / HOOK_WEIGHTS).exists()
