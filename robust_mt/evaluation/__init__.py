"""Decoding, metrics, analyses and the robustness report."""
