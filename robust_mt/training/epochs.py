"""The events of real epochs. The stock loop sees a stage as a single one."""

from typing import Any

from transformers import TrainerCallback


class Epochs(TrainerCallback):
    def __init__(self, trainer: Any) -> None:
        self.trainer = trainer

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        before, state.epoch = ((state.global_step - n) / self.trainer.steps_an_epoch for n in (1, 0))
        # The stock loop ends the last one itself.
        if int(state.epoch) > int(before) and not control.should_training_stop:
            self.trainer.callback_handler.on_epoch_end(args, state, control)
            self.trainer.callback_handler.on_epoch_begin(args, state, control)
