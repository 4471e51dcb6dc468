"""Texts in, translations out: for validation, self-distillation, attacks, the report and `translate`."""
