"""A model together with the codec for one direction."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from transformers import PreTrainedModel

from robust_mt.layout import CONFIG_KEY, DIRECTION_FILE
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
        _keep_own_positions(model)
        card = folder / "README.md"
        own_card = card.read_bytes() if card.exists() else None
        try:
            with quietly():
                model.save_pretrained(folder)
                model.generation_config.save_pretrained(folder)
                self.codec.tokenizer.save_pretrained(folder)
        finally:
            model.config.use_cache = use_cache
        # peft writes a card of its own, with the base model's local path in it.
        if own_card is None:
            card.unlink(missing_ok=True)
        else:
            card.write_bytes(own_card)


def _keep_own_positions(model: PreTrainedModel) -> None:
    """Transformers leaves out Marian's position tables, though a checkpoint may come with trained ones."""
    if model.config.model_type == "marian":
        tables = [stack.embed_positions for stack in (model.get_encoder(), model.get_decoder())]
        usual = tables[0].create_weight()
        if not all(table.weight.cpu().equal(usual.to("cpu", table.weight.dtype)) for table in tables):
            model._keys_to_ignore_on_save = None
