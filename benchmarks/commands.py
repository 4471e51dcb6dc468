"""Whole commands, start-up included, and the share of a run that is spent outside its training steps.

    python -m benchmarks.commands --model google-t5/t5-small

Training uses the default recipe, through each interface in turn.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workloads import add_workload_options, load_pairs, model_folder

COMMAND = [sys.executable, "-m", "robust_mt"]
INTERFACES = {
    "command": [*COMMAND, "train"],
    "accelerate": [
        sys.executable,
        "-m",
        "accelerate.commands.launch",
        "--num_processes=1",
        # Accelerate would give the process a single thread.
        f"--num_cpu_threads_per_process={os.cpu_count()}",
        *COMMAND[1:],
        "train",
    ],
    "python": [
        sys.executable,
        "-c",
        "import sys, robust_mt; words = sys.argv[1:]; "
        "robust_mt.robustify(**{k[2:].replace('-', '_'): v for k, v in zip(words[::2], words[1::2])})",
    ],
}


def timed(label: str, command: list[str], text: str = "", status: int = 0) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if result.returncode != status:
        raise SystemExit(result.stderr)
    print(f"{label:32} {seconds:7.2f} s", flush=True)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_workload_options(parser)
    parser.add_argument("--interfaces", nargs="*", choices=INTERFACES, default=list(INTERFACES))
    parser.add_argument("--max-train-tokens", type=int, default=500_000)
    parser.add_argument("--lines", nargs="*", type=int, default=[1, 200], help="sizes for the other commands")
    args = parser.parse_args()
    pairs, languages = load_pairs(args.data), ["--source-lang", "en", "--target-lang", "de"]

    timed("--help", [*COMMAND, "--help"])
    timed("a bad flag", [*COMMAND, "train", "--lerning-rate", "1"], status=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = ["--model", model_folder(args.model, folder), *languages]

        def corpus(count: int) -> str:
            lines = (json.dumps({"en": source, "de": target}) for source, target in pairs[:count])
            (folder / f"{count}.jsonl").write_text("\n".join(lines))
            return str(folder / f"{count}.jsonl")

        for count in args.lines:
            text, test = "\n".join(source for source, _ in pairs[:count]), ["--test", corpus(count)]
            report = ["--noise", "realistic", "--ratios", "0.2", "--output-dir", f"{folder}/report-{count}"]
            timed(f"noise, {count} lines", [*COMMAND, "noise", "--noise", "realistic", *languages[:2]], text)
            timed(f"translate, {count} lines", [*COMMAND, "translate", *model], text)
            timed(f"evaluate, {count} lines", [*COMMAND, "evaluate", *model, *test, *report])
            timed(f"attack, {count} lines", [*COMMAND, "attack", *model, *test])
        for interface in args.interfaces:
            run = ["--train", corpus(len(pairs)), "--max-train-tokens", str(args.max_train_tokens)]
            run += ["--output-dir", str(folder / interface)]
            seconds = timed(f"train, by {interface}", [*INTERFACES[interface], *model, *run])
            summary = json.loads((folder / interface / "summary.json").read_text())
            inside, tokens = summary["train_seconds"], summary["target_tokens"]
            print(f"  {tokens / inside:.0f} tokens/s; {1 - inside / seconds:.0%} outside the steps")


if __name__ == "__main__":
    main()
