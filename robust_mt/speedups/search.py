"""Greedy and beam search that find what `generate` finds, with less work.

`search` is given to `generate` as its `custom_generate` hook, so Transformers still runs the encoder and
builds the logits processors from the model's generation config. The savings are in the loop: a finished
sentence leaves the batch, and the key-value cache is updated in place instead of copied at every step.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import Cache, DynamicLayer, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

# `generate` marks a dead beam with -1e9, and a forbidden token has -inf.
DEAD = -1e8


class Rows:
    """A new batch in terms of the old one: row `i` continues old row `parents[i]`."""

    def __init__(self, parents: Sequence[int], moved: Sequence[int], device: torch.device) -> None:
        self.parents = torch.tensor(parents, device=device)
        self.moved = torch.tensor(moved, dtype=torch.long, device=device)
        self.origins = self.parents[self.moved]

    def apply(self, tensor: Tensor) -> Tensor:
        if len(self.parents) > len(tensor):
            return tensor.index_select(0, self.parents)
        if len(self.moved):
            tensor.index_copy_(0, self.moved, tensor.index_select(0, self.origins))
        return tensor[: len(self.parents)]


class InPlaceLayer(DynamicLayer):
    """One layer's keys and values, as views of buffers that have room to grow."""

    def update(self, keys: Tensor, values: Tensor, *args: Any, **kwargs: Any) -> tuple[Tensor, Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
            self.buffers = [keys.contiguous(), values.contiguous()]
            self.keys, self.values = self.buffers
            return self.keys, self.values
        start = self.keys.shape[2]
        end = start + keys.shape[2]
        for side, (old, new) in enumerate([(self.keys, keys), (self.values, values)]):
            if end > self.buffers[side].shape[2] or len(new) > len(self.buffers[side]):
                self.buffers[side] = new.new_empty(*new.shape[:2], 2 * end + 16, new.shape[3])
                self.buffers[side][:, :, :start] = old
            self.buffers[side][: len(new), :, start:end] = new
        self.keys, self.values = (buffer[: len(keys), :, :end] for buffer in self.buffers)
        return self.keys, self.values

    def select(self, rows: Rows) -> None:
        self.keys, self.values = rows.apply(self.keys), rows.apply(self.values)


class Decoder:
    """The hypotheses that are still growing, one a row, and all that the model needs to extend them."""

    def __init__(self, model: Any, ids: Tensor, beams: int, inputs: dict[str, Any]) -> None:
        # `generate` has repeated each sentence for every beam, but the first step needs it only once.
        self.model = model
        self.ids = ids[::beams]
        self.states = inputs["encoder_outputs"].last_hidden_state[::beams].clone()
        self.mask = inputs["attention_mask"][::beams].clone()
        self.sentences = list(range(len(self.ids)))
        self.own, self.cross = (Cache(layer_class_to_replicate=InPlaceLayer) for _ in range(2))
        # The argument that takes the cache has different names in different releases.
        name = next(name for name, value in inputs.items() if isinstance(value, Cache))
        self.cache = {name: EncoderDecoderCache(self.own, self.cross)}

    def logits(self) -> Tensor:
        output = self.model(
            decoder_input_ids=self.ids[:, -1:],
            encoder_outputs=BaseModelOutput(last_hidden_state=self.states),
            attention_mask=self.mask,
            use_cache=True,
            **self.cache,
        )
        return output.logits[:, -1].float()

    def extend(self, parents: list[int], tokens: list[int]) -> None:
        """Make row `i` the old row `parents[i]` followed by `tokens[i]`."""
        device = self.ids.device
        if parents != list(range(len(self.ids))):
            rows = Rows(parents, [i for i, parent in enumerate(parents) if parent != i], device)
            for layer in self.own.layers:
                layer.select(rows)
            self.ids = self.ids[rows.parents]
        sentences = [self.sentences[parent] for parent in parents]
        if sentences != self.sentences:
            # The beams of one sentence share its source, so most rows stay as they are.
            moved = [
                i for i, (new, old) in enumerate(zip(sentences, self.sentences, strict=False)) if new != old
            ]
            rows = Rows(parents, moved, device)
            for layer in self.cross.layers:
                layer.select(rows)
            self.states, self.mask, self.sentences = rows.apply(self.states), rows.apply(self.mask), sentences
        self.ids = torch.cat([self.ids, torch.tensor(tokens, device=device)[:, None]], dim=1)

    def hypothesis(self, row: int, token: int) -> list[int]:
        return [*self.ids[row, 1:].tolist(), token]


def settle(homes: Sequence[int]) -> list[int]:
    """Order items so that as many as possible sit at their home position, where they need no copying."""
    first = {home: item for item, home in reversed(list(enumerate(homes))) if home < len(homes)}
    movers = (item for item, home in enumerate(homes) if first.get(home) != item)
    return [first[place] if place in first else next(movers) for place in range(len(homes))]


def greedy_search(decoder: Decoder, process: Any, ends: set[int], limit: int) -> list[list[int]]:
    outputs: list[list[int]] = [[] for _ in decoder.sentences]
    for length in range(1, limit + 1):
        tokens = process(decoder.ids, decoder.logits()).max(dim=-1).indices.tolist()
        alive = []
        for row, token in enumerate(tokens):
            if token in ends or length == limit:
                outputs[decoder.sentences[row]] = decoder.hypothesis(row, token)
            else:
                alive.append(row)
        if not alive:
            break
        parents = [alive[item] for item in settle(alive)]
        decoder.extend(parents, [tokens[row] for row in parents])
    return outputs


def beam_search(decoder: Decoder, process: Any, ends: set[int], limit: int, config: Any) -> list[list[int]]:
    beams, penalty = config.num_beams, config.length_penalty
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in decoder.sentences]
    scores = torch.zeros(len(finished), device=decoder.ids.device)
    for length in range(1, limit + 1):
        width = 1 if length == 1 else beams
        totals = process(decoder.ids, decoder.logits().log_softmax(dim=-1)).add_(scores[:, None])
        top = totals.view(len(totals) // width, -1).topk(max(2, 1 + len(ends)) * beams)
        horizon = limit if config.early_stopping == "never" and penalty > 0 else length
        alive: dict[int, list[tuple[int, int, float]]] = {}
        for group, candidates in enumerate(zip(top.values.tolist(), top.indices.tolist(), strict=True)):
            done, running = finished[decoder.sentences[group * width]], []
            for rank, (score, index) in enumerate(zip(*candidates, strict=True)):
                beam, token = divmod(index, totals.shape[1])
                row = group * width + beam
                if score < DEAD or (token not in ends and length < limit):
                    running.append((row, token, score))
                elif rank < beams:
                    done.append((score / length**penalty, decoder.hypothesis(row, token)))
            done.sort(key=lambda entry: -entry[0])
            del done[beams:]
            if length == limit or running[0][2] < DEAD:
                continue
            can_improve = len(done) < beams or (
                config.early_stopping is not True and running[0][2] / horizon**penalty > done[-1][0]
            )
            if can_improve:
                alive[group] = [
                    running[item] for item in settle([row % width for row, *_ in running[:beams]])
                ]
        if not alive:
            break
        groups = list(alive)
        parents, tokens, kept = zip(*(b for item in settle(groups) for b in alive[groups[item]]), strict=True)
        decoder.extend(list(parents), list(tokens))
        scores = scores.new_tensor(kept)
    return [done[0][1] if done else [] for done in finished]


def end_tokens(generation_config: Any) -> set[int]:
    ends = generation_config.eos_token_id
    return {ends} if isinstance(ends, int) else set(ends or ())


def search(
    model: Any, input_ids: Tensor, logits_processor: Any, generation_config: Any, **inputs: Any
) -> list[list[int]]:
    """Each sentence's best output, without the start token, and with the end token if it got that far."""
    decoder = Decoder(model, input_ids, generation_config.num_beams, inputs)
    ends, limit = end_tokens(generation_config), generation_config.max_length - 1
    if generation_config.num_beams == 1:
        return greedy_search(decoder, logits_processor, ends, limit)
    return beam_search(decoder, logits_processor, ends, limit, generation_config)
