"""The equations as the papers write them: two passes and full logits. The oracle for the fast path."""

import torch
from torch.nn.functional import cross_entropy, kl_div
from torch.utils._python_dispatch import TorchDispatchMode

from robust_mt import Curriculum, CurriculumNoiseCollator, load_noise, load_translator
from tests.toy import toy_pairs

ADVERSARIAL = "ce(noised) + alpha * kl(noised, clean)"
AUTHENTIC = "ce(clean) + alpha * kl(clean, noised)"

WAITS = {"_local_scalar_dense", "nonzero", "masked_select", "equal"}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.overloadpacket.__name__)
        return func(*args, **(kwargs or {}))

    def waits(self):
        """The operations that make a GPU's host wait. LayerDrop's number is drawn on the host."""
        steps = enumerate(self.names)
        return [name for i, name in steps if name in WAITS and self.names[i - 2 : i] != ["rand", "lt"]]


def in_float64(folder):
    translator = load_translator(folder, "en", "de")
    translator.model.double().eval()
    return translator


def toy_batch(translator, n=7, seed=0):
    collator = CurriculumNoiseCollator(translator.codec, load_noise("paper"), Curriculum(0.4, "fixed-ratio"))
    return collator([{"source": source, "target": target} for source, target in toy_pairs(n, seed)])


def forward(model, batch, view):
    prefix = "noised_" if view == "noised" else ""
    return model(
        input_ids=batch[f"{prefix}input_ids"],
        attention_mask=batch[f"{prefix}attention_mask"],
        decoder_input_ids=batch.get(f"{prefix}decoder_input_ids", batch["decoder_input_ids"]),
        output_hidden_states=True,
    )


def logits(model, batch, view):
    return forward(model, batch, view).logits[batch["labels"] != -100]


def ce(view_logits, batch, smoothing=0.0):
    labels = batch["labels"][batch["labels"] != -100]
    return cross_entropy(view_logits, labels, label_smoothing=smoothing, reduction="sum")


def kl(p, q):
    return kl_div(q.log_softmax(-1), p.log_softmax(-1), log_target=True, reduction="sum")


def data_switch_loss(model, batch, focus, alpha, smoothing):
    """Equation 1 for the focus `noised`, and Equation 2 for `clean`."""
    p, q = logits(model, batch, focus), logits(model, batch, "clean" if focus == "noised" else "noised")
    return ce(p, batch, smoothing) + alpha * kl(p, q)


def gradients(model, loss):
    """By name. Marian's pad row is left out: it is frozen on purpose, which has a test of its own."""
    model.zero_grad()
    loss.backward()
    found = {name: p.grad.clone() for name, p in model.named_parameters() if p.grad is not None}
    if model.config.model_type == "marian":
        head = model.get_output_embeddings().weight
        for name, parameter in model.named_parameters():
            if parameter is head and name in found:
                found[name][model.config.pad_token_id] = 0
    model.zero_grad()
    return found


def assert_same_loss(model, fast, plain, tolerance=1e-9):
    torch.testing.assert_close(fast, plain, rtol=tolerance, atol=0)
    expected = gradients(model, plain)
    largest = max(gradient.abs().max() for gradient in expected.values())
    assert largest > 0
    torch.testing.assert_close(gradients(model, fast), expected, rtol=0, atol=tolerance * largest)
