import torch
from datasets import Dataset

from robust_mt import Curriculum
from robust_mt.advgen import AdvGen, AdvGenCollator, AdvGenSettings
from tests.toy import toy_pairs

SMALL = {"advgen_lm_width": 16, "advgen_lm_layers": 1}


def examples(n, seed=0):
    return [{"source": source, "target": target} for source, target in toy_pairs(n, seed)]


def build(translator, objective=None, ratio=0.4, rows=None, **keys):
    """A hook with briefly warmed LMs, and a batch for it."""
    settings = AdvGenSettings(**SMALL | {"advgen_target_ratio": 0.4, "advgen_lm_sample": 0.5} | keys)
    hook = AdvGen(translator, settings, objective)
    hook.warm_up(Dataset.from_list(examples(100)), 1000)
    collator = AdvGenCollator(translator.codec, settings, Curriculum(ratio, "fixed-ratio"))
    return hook, collator(rows or examples(6, seed=1))


def step(hook, translator, batch):
    """Run the passes as a trainer does. Returns the terms, and the ids that each stack was last given."""
    seen, terms, model = {"encoder": [], "decoder": []}, {"loss": 0}, translator.model

    def spy(name):
        def keep(module, args, kwargs):
            seen[name].append(kwargs["input_ids"])

        return getattr(model, f"get_{name}")().register_forward_pre_hook(keep, with_kwargs=True)

    with spy("encoder"), spy("decoder"):
        for work in hook.passes(translator.network, batch):
            losses = work()
            losses["loss"].backward()
            terms |= losses | {"loss": terms["loss"] + losses["loss"].detach()}
    return terms, seen


def take_gradients(*modules):
    found = {n: p.grad for module in modules for n, p in module.named_parameters() if p.grad is not None}
    for module in modules:
        module.zero_grad()
    return found


def assert_same_gradients(found, expected):
    largest = max(gradient.abs().max() for gradient in expected.values())
    assert largest > 0
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-6 * largest)
