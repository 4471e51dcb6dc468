"""Tiny trainers and runs, and ways to look into them."""

import resource
from contextlib import contextmanager

import torch
from datasets import Dataset
from safetensors.torch import load_file
from transformers import TrainerCallback

from robust_mt import RobustSeq2SeqTrainer, RobustTrainingArguments, load_translator, robustify
from robust_mt.training.sharding import whole
from tests import reference
from tests.toy import toy_pairs

EN_DE = {"source_lang": "en", "target_lang": "de"}

# Independent of the shipped recipes, whose settings follow their experiments.
RECIPE = {
    "stages": [
        {"name": "adversarial", "objective": reference.ADVERSARIAL},
        {"name": "authentic", "objective": reference.AUTHENTIC},
    ],
    **EN_DE,
    "stage_steps": 4,
    "eval_steps": 2,
    "max_tokens": 64,
    "max_valid_pairs": 8,
    "max_noise_ratio": 0.3,
    "label_smoothing_factor": 0.1,
    "learning_rate": 1e-3,
    "metric_for_best_model": "loss",
    "precision": "fp32",
    "use_cpu": True,
}

# The default recipe at the same size. An untrained model has nothing that safe selection could keep, and
# is slow to babble the rehearsal's targets.
DEFAULT = {name: value for name, value in RECIPE.items() if name != "stages"}
DEFAULT |= {"recipe": "robust", "selection": "best", "rehearsal": 0}


def dataset(pairs):
    return Dataset.from_list([{"source": source, "target": target} for source, target in pairs])


def write_pairs(path, pairs):
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
    return str(path)


def make_trainer(model, folder, pairs=None, extra=None, cls=RobustSeq2SeqTrainer, **settings):
    """`model` is a folder or a translator, and `extra` goes to the trainer."""
    translator = load_translator(model, "en", "de")
    defaults = {"max_steps": 4, "max_tokens": 64, "max_noise_ratio": 0.4, "noise_schedule": "fixed-ratio"}
    defaults |= {"learning_rate": 1e-3, "save_strategy": "no", "disable_tqdm": True}
    args = RobustTrainingArguments(
        str(folder), **defaults | {"precision": "fp32", "use_cpu": True} | settings
    )
    return cls(
        translator.model,
        args,
        train_dataset=dataset(pairs or toy_pairs(40)),
        processing_class=translator.codec.tokenizer,
        **extra or {},
    )


def run(model, folder, train=None, **settings):
    return robustify(model, train or toy_pairs(120), **{"recipe": RECIPE, "output_dir": folder} | settings)


def on(event, action):
    """A callback that calls `action(args, state, **objects)` at one of a trainer's events."""

    def handle(self, args, state, control, **objects):
        action(args, state, control=control, **objects)

    return type("Action", (TrainerCallback,), {f"on_{event}": handle})()


def at_step(stage, step, action, event="step_end"):
    """Calls `action(**objects)` once, after that step of that stage."""

    def act(args, state, **objects):
        if (args.stage, state.global_step) == (stage, step):
            action(**objects)

    return on(event, act)


class Steps(TrainerCallback):
    """Records the (stage, step) pairs that were trained."""

    def __init__(self):
        self.trained = []

    def on_step_end(self, args, state, control, **_):
        self.trained.append((args.stage, state.global_step))


def weights_of(model):
    return {name: whole(weight, "cpu").clone() for name, weight in model.named_parameters()}


def saved_weights(folder):
    return load_file(folder / "model.safetensors")


def assert_identical(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def differ(a, b):
    return any(not torch.equal(a[name], b[name]) for name in a)


def first_gradient(trainer):
    """Train one step, and return the gradient that the optimizer was given."""
    found = {}

    def read(args, state, model, **_):
        own = trainer.loss_hook.weights
        named = [*model.named_parameters(), *(own.named_parameters("loss_hook") if own else ())]
        found.update({name: whole(p.grad, "cpu").clone() for name, p in named if p.grad is not None})

    trainer.args.max_steps, trainer.args.max_grad_norm = 1, 0
    trainer.add_callback(on("pre_optimizer_step", read))
    trainer.train()
    return found


def whole_batch(trainer):
    """All of a one-step trainer's pairs in one batch, with the noise that it gives them."""
    rows = enumerate(trainer.train_dataset)
    return trainer.data_collator([{**row, "index": index, "step": 0, "steps": 1} for index, row in rows])


def assert_gradient(found, model, loss, tolerance=1e-8):
    expected = reference.gradients(model, loss)
    largest = max(gradient.abs().max() for gradient in expected.values())
    torch.testing.assert_close(found, expected, rtol=0, atol=tolerance * largest)


def assert_equation_1(trainer, folder, smoothing=0.0):
    """One step over all the pairs has the gradient and the logged terms of the paper's Equation 1."""
    found, batch = first_gradient(trainer), whole_batch(trainer)
    model, tokens = reference.in_float64(folder).model, len(batch["target_positions"])
    loss = reference.data_switch_loss(model, batch, "noised", 1.5, smoothing) / tokens
    entry = trainer.state.log_history[0]
    assert entry["target_tokens"] == tokens
    for logged in entry["loss"], entry["ce"] + 1.5 * entry["kl"]:
        torch.testing.assert_close(logged, loss.item(), rtol=1e-5, atol=0)
    # T5 normalises in fp32, whatever its weights are.
    assert_gradient(found, model, loss, 1e-5 if "t5" in model.config.model_type else 1e-8)


@contextmanager
def small_disk():
    """Yields a function that makes the system refuse to write files beyond a size."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield lambda size: resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def ruin(model, **_):
    with torch.no_grad():
        for weight in model.parameters():
            weight.mul_(float("nan"))
