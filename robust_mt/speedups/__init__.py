"""Whatever replaces a stock kernel or loop. None of it changes a result by more than rounding and chance."""

import os


def enabled() -> bool:
    """The one switch: `ROBUST_MT_SPEEDUPS=0` runs the stock code everywhere."""
    return os.environ.get("ROBUST_MT_SPEEDUPS") != "0"
