"""Every recipe key, declared once, and recipes. It imports no torch, so that `--help` answers at once."""
