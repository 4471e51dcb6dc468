"""A model seen as encoder, decoder and output head, so that a loss need never hold the full logits."""

import logging
from typing import NamedTuple

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from robust_mt.models.inference import inference
from robust_mt.models.segmenters import Side
from robust_mt.speedups.attention import ready_mask

logger = logging.getLogger(__name__)

LINEAR_HEADS = {"marian", "t5", "mt5", "mbart", "m2m_100"}
# Set on a model whose logits turned out not to be its family's, so that every view of it knows.
OWN_LOGITS = "_robust_mt_own_logits"


class Head(NamedTuple):
    """`logits = hidden @ weight.T + bias`. The row `frozen_row` of `weight` must get no gradient."""

    weight: Tensor
    bias: Tensor | None
    frozen_row: int | None


class Network:
    """A view of a model, bare or wrapped by peft. It owns nothing, so it is cheap to build."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        inner: PreTrainedModel = getattr(model, "module", model)
        self._core = inner.get_base_model() if hasattr(inner, "get_base_model") else inner

    def encode(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """The encoder's states, `[batch, source, width]`."""
        encoder = self._core.get_encoder()
        mask = self._final(attention_mask[:, None, None], encoder, attention_mask)
        return encoder(input_ids=input_ids, attention_mask=mask)[0]

    def decode(self, decoder_input_ids: Tensor, encoder_states: Tensor, attention_mask: Tensor) -> Tensor:
        """What the head reads, `[batch, target, width]`, or the logits themselves if `head` is None.

        `attention_mask` is the source's. The causal mask hides the targets' padding, which is on the right.
        """
        if self.head is None:
            return self._own_logits(decoder_input_ids, encoder_states, attention_mask)
        decoder, length = self._core.get_decoder(), decoder_input_ids.shape[1]
        hidden = decoder(
            input_ids=decoder_input_ids,
            attention_mask=self._final(attention_mask.new_ones(1, 1, length, length).tril(), decoder, None),
            encoder_hidden_states=encoder_states,
            encoder_attention_mask=self._final(attention_mask[:, None, None], decoder, attention_mask),
            use_cache=False,
        )[0]
        return hidden if self.output_scale == 1 else hidden * self.output_scale

    def _final(self, visible: Tensor, stack: PreTrainedModel, usual: Tensor | None) -> Tensor | None:
        mask = ready_mask(visible, stack) if self._core.config.model_type in LINEAR_HEADS else None
        return usual if mask is None else mask

    @property
    def pad_id(self) -> int:
        """M2M100 counts positions by this id, so no other will do for padding."""
        return self._core.config.pad_token_id or 0

    @property
    def end_id(self) -> int | None:
        end = getattr(self._core.config, "eos_token_id", None)
        return end[0] if isinstance(end, list) else end

    @property
    def output_scale(self) -> float:
        """What the decoder's last hidden states are multiplied by on their way to the head."""
        config = self._core.config
        scaled = config.model_type == "t5" and config.scale_decoder_outputs and self.head is not None
        return config.d_model**-0.5 if scaled else 1.0

    @property
    def head(self) -> Head | None:
        """Read afresh each time, because sharding swaps a module's weights."""
        config, layer = self._core.config, self._core.get_output_embeddings()
        if config.model_type not in LINEAR_HEADS or hasattr(self._core, OWN_LOGITS):
            return None
        # An adapter or a quantized layer in this place computes more than its `weight` shows.
        if not isinstance(layer, nn.Linear) or not layer.weight.is_floating_point():
            return None
        bias = getattr(self._core, "final_logits_bias", None)
        # Marian starts decoding from the pad row, which CTranslate2 and Marian itself take to be zero.
        frozen_row = config.pad_token_id if config.model_type == "marian" else None
        return Head(layer.weight, None if bias is None else bias[0], frozen_row)

    def embedding(self, side: Side) -> nn.Module:
        """The module that this side's forward pass calls, which `model.get_input_embeddings()` is not."""
        stack = self._core.get_encoder() if side == "source" else self._core.get_decoder()
        return stack.get_input_embeddings()

    def check_head(self) -> None:
        """Compare `head` with the model's own logits, and use those from now on if they differ."""
        if (head := self.head) is None:
            return
        ids = torch.arange(4, 7, device=head.weight.device)[None]
        mask = torch.ones_like(ids)
        with inference(self.model, "fp32"):
            states = self.encode(ids, mask)
            ours = (self.decode(ids, states, mask).to(head.weight.dtype) @ head.weight.T).float()
            own = self._own_logits(ids, states, mask).float()
        if head.bias is not None:
            ours = ours + head.bias
        # Loose enough for half precision; a missed scale or bias is far outside it.
        if (ours - own).norm() > 0.02 * own.norm():
            logger.warning("This model's logits are unusual for its family, so training takes more memory.")
            setattr(self._core, OWN_LOGITS, True)

    def _own_logits(self, decoder_input_ids: Tensor, states: Tensor, attention_mask: Tensor) -> Tensor:
        return self._core(
            attention_mask=attention_mask,
            encoder_outputs=BaseModelOutput(last_hidden_state=states),
            decoder_input_ids=decoder_input_ids,
            use_cache=False,
        ).logits
