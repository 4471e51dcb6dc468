"""Corpora, batches and the collator. Import from the modules: reading a corpus needs no torch."""
