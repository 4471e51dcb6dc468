"""The bidirectional language model: a position sees both sides, but not itself."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad, rms_norm, scaled_dot_product_attention

from robust_mt.config.advgen import LM_HEADS

# The prior of a token that is no text. Finite, also in fp16.
NEVER = -1e4
SKETCH_ROWS = 64


def sketch_of(table: Tensor) -> Tensor:
    """Enough of an embedding table to tell it from another model's."""
    return table.detach()[:: max(1, len(table) // SKETCH_ROWS), :16]


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.merge = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, states: Tensor, bias: Tensor) -> Tensor:
        query, key, value = self.project(states).unflatten(-1, (3, LM_HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query, key, value, bias.to(query.dtype))
        states = states + self.merge(attended.transpose(1, 2).flatten(2))
        return states + self.feed_forward(states)


class _OneWay(nn.Module):
    """A causal Transformer. Its state at a position has read the tokens before it."""

    def __init__(self, embedding_width: int, width: int, layers: int) -> None:
        super().__init__()
        self.narrow = nn.Linear(embedding_width, width)
        self.layers = nn.ModuleList(_Layer(width) for _ in range(layers))
        self.norm = nn.LayerNorm(width)

    def forward(self, embedded: Tensor) -> Tensor:
        # ALiBi stands in for positions: it has no length limit, and needs no learning.
        places = torch.arange(embedded.shape[1], device=embedded.device)
        distance = places[:, None] - places
        slopes = 2.0 ** (1 - 2 * torch.arange(LM_HEADS, device=embedded.device))
        bias = (-slopes[:, None, None] * distance).masked_fill(distance < 0, -torch.inf)[None]
        states = self.narrow(embedded)
        for layer in self.layers:
            states = layer(states, bias)
        return pad(self.norm(states), (0, 0, 1, -1))


class BidirectionalLM(nn.Module):
    """A left-to-right and a right-to-left Transformer, joined by a linear layer.

    Its input and output embeddings are the translation model's `table`, which it is handed and does not
    own: `logits = lm(ids, real, table) @ table.T + lm.prior`.
    """

    prior: Tensor  # the tokens' log frequencies, or NEVER
    scale: Tensor  # undoes the table's size, which differs a thousandfold between families
    sketch: Tensor  # of the table that it last learned from
    language: Tensor  # the code's bytes
    warm: Tensor

    def __init__(self, table: Tensor, language: str, width: int, layers: int) -> None:
        super().__init__()
        self.rightward = _OneWay(table.shape[1], width, layers)
        self.leftward = _OneWay(table.shape[1], width, layers)
        self.join = nn.Linear(2 * width, table.shape[1], bias=False)
        # So that it starts as the unigram model.
        nn.init.zeros_(self.join.weight)
        self.register_buffer("prior", torch.zeros(len(table)))
        self.register_buffer("scale", torch.ones(()))
        self.register_buffer("sketch", torch.zeros(sketch_of(table).shape))
        self.register_buffer("language", torch.tensor(list(language.encode().ljust(8)[:8])))
        self.register_buffer("warm", torch.tensor(0))

    def forward(self, ids: Tensor, real: Tensor, table: Tensor) -> Tensor:
        embedded = rms_norm(embedding(ids, table).to(self.scale.dtype), table.shape[1:], eps=1e-12)
        places = torch.arange(ids.shape[1], device=ids.device)
        mirror = torch.where(real, real.sum(1, keepdim=True) - 1 - places, places)
        rows = torch.arange(len(ids), device=ids.device)[:, None]
        both = self.rightward(embedded), self.leftward(embedded[rows, mirror])[rows, mirror]
        return self.join(torch.cat(both, -1)) * self.scale
