import copy

import pytest
import torch
from torch import nn

from robust_mt.training import whitening
from robust_mt.training.whitening import USUAL_WEIGHT, WhitenedAdam, input_bases

SPREAD = torch.tensor([30, 10, 1, 1, 0.1, 0.01], dtype=torch.float64)


def layer_and_bases(damping=0.02):
    torch.manual_seed(0)
    layer, clean = nn.Linear(6, 3).double(), torch.randn(500, 6).double() * SPREAD
    return layer, clean, input_bases(layer, set(layer.parameters()), [lambda: layer(clean)], damping)


@pytest.mark.parametrize("widest", [6, 3])
def test_it_is_stock_adam_on_a_reparametrised_layer(monkeypatch, widest):
    monkeypatch.setattr(whitening, "WIDEST_BLOCK", widest)
    layer, clean, bases = layer_and_bases()
    basis, start = torch.block_diag(*bases["weight"]), copy.deepcopy(layer).requires_grad_(False)
    change, bias = torch.zeros_like(start.weight).requires_grad_(), start.bias.clone().requires_grad_()
    rates = [1e-3 * p.square().mean().sqrt().item() / USUAL_WEIGHT for p in start.parameters()]
    stock = torch.optim.Adam([{"params": p, "lr": lr} for p, lr in zip((change, bias), rates, strict=True)])
    ours = WhitenedAdam(layer, bases, lr=1e-3)
    for inputs in clean.split(100):
        plain = inputs @ (start.weight + change @ basis.T).T + bias
        for optimizer, outputs in (ours, layer(inputs)), (stock, plain):
            optimizer.zero_grad()
            outputs.sin().sum().backward()
            optimizer.step()
    assert len(bases["weight"]) == 6 // widest
    torch.testing.assert_close([layer.weight, layer.bias], [start.weight + change @ basis.T, bias])


def test_it_learns_a_new_input_with_less_harm_to_clean_ones_than_adam():
    def harm(make_optimizer):
        layer, clean, bases = layer_and_bases(damping=1e-4)
        layer.bias.requires_grad_(False)
        optimizer, new = make_optimizer(layer, bases), torch.ones(6).double()
        before, wanted = layer(clean).detach(), layer(new).detach() + 1
        for _ in range(5000):
            if (loss := (layer(new) - wanted).square().mean()) < 0.01:
                return (layer(clean) - before).square().mean().item()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        pytest.fail("the new input was not learned")

    whitened = harm(lambda layer, bases: WhitenedAdam(layer, bases, lr=1e-3))
    assert whitened < harm(lambda layer, _: torch.optim.Adam([layer.weight], lr=1e-3)) / 20
