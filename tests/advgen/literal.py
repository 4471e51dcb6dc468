"""The paper's two algorithms as they are written: a sentence and a position at a time, with full logits.

It shares only the LMs and the collator's random numbers with the batched code.
"""

import copy
import math

import torch
from torch.nn.functional import cosine_similarity, cross_entropy
from transformers import AutoModelForSeq2SeqLM

from robust_mt.models import Network


class Literal:
    def __init__(self, folder, codec, lms, settings):
        self.model = (
            AutoModelForSeq2SeqLM.from_pretrained(folder, attn_implementation="eager").double().eval()
        )
        self.codec, self.lms, self.settings = codec, copy.deepcopy(lms), settings
        self.embed = {side: Network(self.model).embedding(side) for side in ("source", "target")}

    def run(self, x, z, y, x_embedded=None):
        """The model's output, and the gradients of `-log P(y | x, z)` by the embeddings of x and z."""
        embedded = []

        def keep(module, inputs, output):
            embedded.append(output if embedded or x_embedded is None else x_embedded)
            return embedded[-1]

        hooks = [module.register_forward_hook(keep) for module in set(self.embed.values())]
        output = self.model(
            input_ids=torch.tensor([x]), decoder_input_ids=torch.tensor([z]), output_attentions=True
        )
        for hook in hooks:
            hook.remove()
        loss = cross_entropy(output.logits[0], torch.tensor(y), reduction="sum")
        by_x, by_z = torch.autograd.grad(loss, embedded)
        return output, by_x[0], by_z[0]

    def lm(self, side, ids):
        ids, lm, table = torch.tensor([ids]), self.lms[side], self.embed[side].weight.detach()
        return (lm(ids, torch.ones_like(ids).bool(), table)[0] @ table.T + lm.prior).softmax(-1)

    def advgen(self, side, s, places, ratio, q, d, gradient, draws):
        """Algorithm 1. `places` are the indices of `s` that are the user's text."""
        reserved, embed = self.codec.reserved_ids(side), self.embed[side]
        places = [i for i in places if s[i] not in reserved]
        drawn = sorted(places, key=lambda i: draws[i] / d[i])[: math.ceil(round(ratio * len(places), 6))]
        changed = list(s)
        for i in drawn:
            ranked = [c for c in q[i].argsort(descending=True).tolist() if c != s[i] and c not in reserved]
            original = embed(torch.tensor(s[i]))
            changed[i] = max(
                ranked[: self.settings.advgen_candidates],
                key=lambda c: cosine_similarity(embed(torch.tensor(c)) - original, gradient[i], 0),
            )
        return changed

    def __call__(self, batch, row):
        """Algorithm 2: x' and z' for one sentence of a batch."""
        x = batch["input_ids"][row][batch["attention_mask"][row] == 1].tolist()
        y = [label for label in batch["labels"][row].tolist() if label >= 0]
        z = [self.codec.decoder_start_id, *y[:-1]]

        _, by_x, _ = self.run(x, z, y)
        before, after = self.codec.source_specials
        draws = batch["source_position_draws"][row].tolist()
        places, q = range(before, len(x) - after), self.lm("source", x)
        x2 = self.advgen("source", x, places, batch["noise_ratio"], q, [1] * len(x), by_x, draws)

        # z[i] is y[i - 1], which the decoder writes at its position i - 1.
        output, _, by_z = self.run(x2, z, y)
        attention = torch.cat(output.cross_attentions).mean((0, 1))
        torch.testing.assert_close(attention.sum(1), torch.ones(len(z)).double())
        moved = [i for i in range(len(x)) if x[i] != x2[i]]
        lm, nmt, weight = self.lm("target", y), output.logits[0].softmax(-1), self.settings.advgen_lambda
        before, after = self.codec.target_specials
        places = range(before + 1, len(y) - after + 1)
        q = {i: weight * lm[i - 1] + (1 - weight) * nmt[i - 1] for i in places}
        d = {i: sum(attention[i - 1, k].item() for k in moved) if moved else 1 for i in places}
        draws = [None, *batch["target_position_draws"][row].tolist()]
        return x2, self.advgen("target", z, places, self.settings.advgen_target_ratio, q, d, by_z, draws)
