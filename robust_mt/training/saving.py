"""The trainer's checkpoints: plain weights, whatever wraps the model, and beside them the loss hook's own."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import Seq2SeqTrainer

from robust_mt.distributed import failing_on_all_ranks
from robust_mt.errors import RobustMTError
from robust_mt.losses.hook import HOOK_WEIGHTS, LossHook
from robust_mt.models import Translator
from robust_mt.models.weights import load_weights
from robust_mt.publish import check_push
from robust_mt.training.errors import writing
from robust_mt.training.sharding import Shards, whole

SCHEDULER = "scheduler.pt"


class SavingTrainer(Seq2SeqTrainer):
    """The half of `RobustSeq2SeqTrainer` that reads and writes. A failed write stops every process."""

    translator: Translator
    loss_hook: LossHook
    shards: Shards | None = None
    _hook_restored = False

    def _plain(self, device: torch.device | str) -> Translator:
        """The translator, or if its model is sharded a whole copy on `device`."""
        return (
            replace(self.translator, model=self.shards.gathered(device)) if self.shards else self.translator
        )

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        """Write a checkpoint that stock Transformers loads, or for a peft model its adapter."""
        folder, writes = Path(output_dir or self.args.output_dir), self.args.should_save
        device = "cpu" if writes else "meta"
        translator, own = self._plain(device), {}
        if _internal_call and output_dir and self.loss_hook.weights is not None:
            own = {
                name: whole(weight, device) for name, weight in self.loss_hook.weights.state_dict().items()
            }
        with failing_on_all_ranks(), writing(f"the model in {folder}"):
            if writes:
                translator.save(folder, merge=False)
            if writes and own:
                save_file(own, folder / HOOK_WEIGHTS)
        if self.args.push_to_hub and not _internal_call:
            self.push_to_hub(commit_message="Model save", revision=self.args.hub_revision)

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        """Private unless asked otherwise, as a run's push is. The stock trainer's would be public."""
        private = (self.args.hub_private_repo if private is None else private) is not False
        name = self.args.hub_model_id or Path(self.args.output_dir).absolute().name
        check_push(name, token or self.args.hub_token, private=private)
        super().init_hf_repo(token, private)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        with failing_on_all_ranks(), writing(f"a checkpoint in {self.args.output_dir}"):
            super()._save_checkpoint(model, trial)

    def _optimizer_file(self, checkpoint: str) -> Path:
        shard = f"-{self.args.process_index + 1}-of-{self.args.world_size}" if self.shards else ""
        return Path(checkpoint, f"optimizer{shard}.pt")

    def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
        """Each process writes its own shard. The stock way would gather between two writes."""
        if self.shards or self.args.should_save:
            torch.save(self.optimizer.state_dict(), self._optimizer_file(output_dir))
        if self.args.should_save:
            torch.save(self.lr_scheduler.state_dict(), Path(output_dir, SCHEDULER))

    def _load_optimizer_and_scheduler(self, checkpoint: str) -> None:
        # `save_only_model` leaves both out.
        if not Path(checkpoint, SCHEDULER).exists():
            return
        if not (path := self._optimizer_file(checkpoint)).exists():
            raise RobustMTError(f"There is no {path}. Resume with the launch settings that saved it.")
        self.optimizer.load_state_dict(torch.load(path, None if self.shards else "cpu", weights_only=True))
        self.lr_scheduler.load_state_dict(torch.load(Path(checkpoint, SCHEDULER), weights_only=True))

    def load_hook(self, checkpoint: Path) -> None:
        """Take the hook's own weights from a checkpoint, if it has any."""
        if self.loss_hook.weights is not None and (checkpoint / HOOK_WEIGHTS).exists():
            self.loss_hook.weights.load_state_dict(load_file(checkpoint / HOOK_WEIGHTS))
            self._hook_restored = True

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        if self.shards:
            self.shards.load(Path(resume_from_checkpoint))
        else:
            load_weights(self.translator.model, Path(resume_from_checkpoint))

    def _load_best_model(self) -> None:
        self._load_from_checkpoint(self.state.best_model_checkpoint)
