import pytest
import torch
from torch.nn.functional import dropout

from robust_mt.models.dropout import dropout_rate
from robust_mt.speedups.dropout import CheapDropout
from tests import reference


@pytest.mark.parametrize("rate", [0.1, 0.3])
def test_cheap_dropout_drops_at_its_rate_keeps_the_mean_and_masks_the_gradient_alike(rate):
    torch.manual_seed(0)
    values = torch.ones(301, 997, requires_grad=True)
    with CheapDropout():
        first, second = dropout(values, rate), torch.nn.Dropout(rate)(values)
        assert dropout(values, rate, training=False) is values
    assert (first == 0).float().mean().item() == pytest.approx(rate, abs=0.004)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(rate**2, abs=0.003)
    assert first.mean().item() == pytest.approx(1, abs=0.005)
    assert torch.equal(torch.autograd.grad(first.sum(), values)[0], first)


def test_cheap_masks_follow_torchs_seed():
    def mask(seed):
        torch.manual_seed(seed)
        with CheapDropout():
            return dropout(torch.ones(100), 0.5)

    assert torch.equal(mask(1), mask(1)) and not torch.equal(mask(1), mask(2))


@pytest.mark.parametrize("family", ["marian", "t5", "m2m100"])
def test_a_rate_holds_for_the_stage_alone_whatever_the_models_own(tiny_model, family):
    translator = reference.in_float64(tiny_model(family))
    model, batch = translator.model.train(), reference.toy_batch(translator)

    def is_random():
        first = reference.logits(model, batch, "clean")
        return any(not torch.equal(first, reference.logits(model, batch, "clean")) for _ in range(20))

    torch.manual_seed(0)
    own = is_random()
    with dropout_rate(model, 0.3):
        assert is_random()
        with dropout_rate(model, 0):
            assert not is_random()
    assert is_random() == own
