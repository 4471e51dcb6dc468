"""The private methods of `Trainer` that we override. If one is renamed, ours would silently never run."""

import inspect

import pytest
import torch
from transformers import Trainer

from robust_mt import RobustSeq2SeqTrainer

OVERRIDDEN = {
    "_prepare_for_training": ["max_steps", "train_dataloader", "resume_from_checkpoint"],
    "_save_checkpoint": ["model", "trial"],
    "_save_optimizer_and_scheduler": ["output_dir"],
    "_load_optimizer_and_scheduler": ["checkpoint"],
    "_load_from_checkpoint": ["resume_from_checkpoint", "model"],
    "_load_best_model": [],
    "save_model": ["output_dir", "_internal_call"],
}


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_the_stock_trainer_still_has_and_calls_the_method(name):
    assert list(inspect.signature(getattr(Trainer, name)).parameters)[1:] == OVERRIDDEN[name]
    assert f"self.{name}(" in inspect.getsource(Trainer)


def test_no_other_private_method_is_overridden():
    ours = [cls for cls in RobustSeq2SeqTrainer.__mro__ if cls.__module__.startswith("robust_mt")]
    private = {
        name for cls in ours for name in vars(cls) if name[0] == "_" != name[1] and hasattr(Trainer, name)
    }
    assert private == OVERRIDDEN.keys() - {"save_model"}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs a build of torch with oneDNN")
def test_onednn_has_the_linear_kernel():
    inputs, weight = torch.rand(3, 4), torch.rand(2, 4)
    found = torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "")
    torch.testing.assert_close(found, inputs @ weight.T)
