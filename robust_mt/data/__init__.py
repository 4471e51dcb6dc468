"""Splits, the audit, selection, augmentation, batches and the collator."""
