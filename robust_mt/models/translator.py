"""A model together with the codec for one direction."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from transformers import PreTrainedModel

from robust_mt.layout import ADAPTER_CONFIG, CONFIG_KEY, DIRECTION_FILE
from robust_mt.models.adapters import merged_copy
from robust_mt.models.codec import Codec
from robust_mt.models.network import Network
from robust_mt.models.quiet import quietly


@dataclass
class Translator:
    """`name` is the Hub id or, for a local model, its folder's name without the path."""

    name: str
    model: PreTrainedModel
    codec: Codec

    @property
    def network(self) -> Network:
        return Network(self.model)

    def save(self, folder: str | Path, merge: bool = True) -> None:
        """Write a plain checkpoint that remembers its direction, or with `merge=False` a LoRA adapter.

        The model in memory is left as it is.
        """
        model, folder = self.model, Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        direction = asdict(self.codec.direction)
        setattr(model.config, CONFIG_KEY, direction)
        if hasattr(model, "merge_and_unload"):
            if merge:
                model = merged_copy(model)
            else:
                (folder / DIRECTION_FILE).write_text(json.dumps(direction, indent=2), encoding="utf-8")
        # Trainer turns the cache off in the config, which would slow whoever decodes with the checkpoint.
        use_cache = getattr(model.config, "use_cache", True)
        model.config.use_cache = True
        if model.config.model_type == "marian":
            # Transformers would leave out the position tables, though a checkpoint may have trained ones.
            model._keys_to_ignore_on_save = None
        card = folder / "README.md"
        own_card = card.read_bytes() if card.exists() else None
        try:
            with quietly():
                model.save_pretrained(folder)
                model.generation_config.save_pretrained(folder)
                self.codec.tokenizer.save_pretrained(folder)
        finally:
            model.config.use_cache = use_cache
        if not hasattr(model, "merge_and_unload"):
            # An adapter that was saved here earlier would be loaded in place of these weights.
            for name in ADAPTER_CONFIG, "adapter_model.safetensors", DIRECTION_FILE:
                (folder / name).unlink(missing_ok=True)
        # peft writes a card of its own, with the base model's local path in it.
        if own_card is None:
            card.unlink(missing_ok=True)
        else:
            card.write_bytes(own_card)
