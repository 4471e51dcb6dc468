"""Training part of a model: LoRA adapters, or the encoder alone."""

import copy
import warnings
from collections import Counter
from typing import TYPE_CHECKING

from torch import Tensor, nn
from transformers import PreTrainedModel

from robust_mt.errors import RobustMTError
from robust_mt.models.network import Network

if TYPE_CHECKING:
    from peft import PeftModel


def add_lora(
    model: PreTrainedModel, rank: int, alpha: float, dropout: float, encoder_only: bool = False
) -> "PeftModel":
    """Put an adapter on every linear layer but the output head, in place, and freeze the rest."""
    from peft import LoraConfig, get_peft_model

    if rank < 1 or alpha <= 0 or not 0 <= dropout < 1:
        raise RobustMTError("LoRA needs a rank and an alpha above 0, and a dropout from 0 to below 1.")
    scope = set((model.get_encoder() if encoder_only else model).modules()) - {model.get_output_embeddings()}
    targets = [name for name, part in model.named_modules() if isinstance(part, nn.Linear) and part in scope]
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM", r=rank, lora_alpha=alpha, lora_dropout=dropout, target_modules=targets
    )
    return get_peft_model(model, config)


def merged_copy(model: "PeftModel") -> PreTrainedModel:
    """A plain model with the adapters folded in. It is built on the CPU, as a GPU may not hold two."""
    on_cpu = {id(p): nn.Parameter(p.detach().to("cpu", copy=True), False) for p in model.parameters()}
    return merge(copy.deepcopy(model, on_cpu))


def merge(model: "PeftModel") -> PreTrainedModel:
    """Fold the adapters into the weights, in place."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    uses = Counter(weight for _, weight in model.named_parameters(remove_duplicate=False))
    for layer in (part.get_base_layer() for part in model.modules() if isinstance(part, BaseTunerLayer)):
        if uses[layer.weight] > 1:
            # An adapter on a tied head must not change the embeddings too.
            layer.weight = nn.Parameter(layer.weight.detach().clone(), layer.weight.requires_grad)
    tied = getattr(model.config, "tie_word_embeddings", False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Input and output embeddings are no longer tied")
        plain = model.merge_and_unload()
    # peft clears this flag where the head differs from the source embedding. But it ties the embeddings to
    # each other too, which would then load as random. A head that differs is saved, and loads, on its own.
    plain.config.tie_word_embeddings = tied
    return plain


def set_adapter_weights(model: "PeftModel", weights: dict[str, Tensor]) -> bool:
    """Whether these were the adapter's weights, all and no others. peft would leave missing ones at zero."""
    from peft import get_peft_model_state_dict, set_peft_model_state_dict

    complete = get_peft_model_state_dict(model, save_embedding_layers=False).keys() <= weights.keys()
    return complete and not set_peft_model_state_dict(model, weights).unexpected_keys


def freeze_all_but_encoder(model: PreTrainedModel) -> None:
    """Freeze the decoder, the head and the source embeddings, which most models share with both."""
    trained = set(model.get_encoder().parameters()) - set(Network(model).embedding("source").parameters())
    for parameter in model.parameters():
        if parameter not in trained:
            parameter.requires_grad_(False)
