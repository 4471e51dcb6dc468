"""Texts in, translations out: for validation, own targets, attacks, the report and `translate`."""
