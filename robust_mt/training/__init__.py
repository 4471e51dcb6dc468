"""One stage: `RobustSeq2SeqTrainer`, its optimizer, validation, callbacks and checkpoints."""
