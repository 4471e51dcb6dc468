"""A loss hook of AdvGen's shape: two passes a batch, and weights of its own that only the first uses."""

import torch
from torch import nn

from robust_mt import LossHook, Objective
from tests import reference
from tests.runs import assert_gradient, first_gradient, whole_batch


class TwoPasses(LossHook):
    def __init__(self):
        self.weights = nn.ParameterDict({"scale": nn.Parameter(torch.full((4,), 0.5))})

    def prepare(self, trainer, restored):
        self.weights.to(trainer.model.dtype)

    def passes(self, network, batch):
        def first():
            return {"loss": Objective("ce(clean)")(network, batch)["loss"] * self.weights["scale"].mean()}

        return [first, lambda: Objective("ce(noised)")(network, batch)]


def assert_two_pass_gradient(trainer, folder):
    found, batch = first_gradient(trainer), whole_batch(trainer)
    model = reference.in_float64(folder).model
    model.loss_hook = TwoPasses().weights.double()
    clean, noised = (
        reference.ce(reference.logits(model, batch, view), batch) for view in ("clean", "noised")
    )
    loss = (clean * model.loss_hook["scale"].mean() + noised) / len(batch["target_positions"])
    assert_gradient(found, model, loss)
