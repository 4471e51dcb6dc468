"""All that differs between model families: loading, language tags, hidden states and the output head."""

from robust_mt.models.codec import Codec
from robust_mt.models.loading import load_translator
from robust_mt.models.network import Head, Network
from robust_mt.models.translator import Translator

__all__ = ["Codec", "Head", "Network", "Translator", "load_translator"]
