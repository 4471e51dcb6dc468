"""Objectives, their terms, and the chunked loss over the output head."""
