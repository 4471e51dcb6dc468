"""The names that programs written for version 0.1 import from here."""

from robust_mt.corpus.reading import Corpus, read_corpus, several

__all__ = ["Corpus", "read_corpus", "several"]
