"""Launched by `test_distributed.py`: says whether gloo's threads are still there when Python shuts down."""

import atexit
from pathlib import Path

from accelerate import PartialState

from robust_mt.distributed import on_main


def tell(when):
    names = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    print(f"gloo {when}: {any('pt_gloo' in name for name in names)}", flush=True)


if __name__ == "__main__":
    atexit.register(tell, "at exit")
    PartialState(cpu=True)
    on_main(int)
    tell("at work")
