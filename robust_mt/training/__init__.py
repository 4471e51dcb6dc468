"""The trainer of one stage, and the run of several. Settings and recipes import no torch."""
