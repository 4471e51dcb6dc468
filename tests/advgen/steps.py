"""One optimizer step over eight pairs, however it is divided. As a script, it is run by two processes."""

import sys
from pathlib import Path

import torch

from tests.advgen.helpers import SMALL
from tests.reference import ADVERSARIAL, in_float64
from tests.runs import first_gradient, make_trainer
from tests.toy import toy_pairs

ADVGEN = {"noise": "advgen", "objective": "ce(clean) + ce(noised)", "advgen_target_ratio": 0.4, **SMALL}
CASES = {
    "doubly": {},
    "checkpointed": {"gradient_checkpointing": True, "advgen_lm_trains_embeddings": True},
    "data-switch": {"objective": ADVERSARIAL},
}


def one_step(model, folder, sentences, accumulation, **settings):
    sizes = {"per_device_train_batch_size": sentences, "gradient_accumulation_steps": accumulation}
    settings = ADVGEN | sizes | {"max_tokens": 800, "advgen_lm_warmup_tokens": 200} | settings
    trainer = make_trainer(in_float64(model), folder, toy_pairs(8), **settings)
    gradient, entry = first_gradient(trainer), trainer.state.log_history[0]
    terms = {name: value for name, value in entry.items() if name.startswith(("ce", "kl", "lm_"))}
    return {"gradient": gradient, "terms": terms, "processes": trainer.args.world_size}


if __name__ == "__main__":
    model, folder = map(Path, sys.argv[1:])
    results = {name: one_step(model, folder, 2, 2, **settings) for name, settings in CASES.items()}
    torch.save(results, folder / f"rank-{torch.distributed.get_rank()}.pt")
    torch.distributed.destroy_process_group()
