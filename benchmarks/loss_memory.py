"""The head and the two-view loss alone, at NLLB's vocabulary, as the batch grows.

    python -m benchmarks.loss_memory

Memory is the peak above what the head's weights and the hidden states take.
"""

import argparse
import time

import torch
from torch.nn.functional import cross_entropy, kl_div

from benchmarks.contenders import apart, peak_memory
from robust_mt.config.formula import parse_formula
from robust_mt.losses.chunked import chunked_loss
from robust_mt.models import Head


def measure(way: str, tokens: int, args: argparse.Namespace) -> tuple[float, float]:
    weight = torch.empty(args.vocabulary, args.width, device=args.device).normal_(0, 0.02).requires_grad_()
    noised, clean = (
        torch.randn(tokens, args.width, device=args.device, requires_grad=True) for _ in range(2)
    )
    labels = torch.randint(args.vocabulary, (tokens,), device=args.device)
    before, start = peak_memory(args.device), time.perf_counter()
    with torch.autocast(args.device, torch.bfloat16, enabled=args.precision == "bf16"):
        if way == "chunked":
            head = Head(weight, None, None)
            views = {"noised": (noised, head), "clean": (clean, head)}
            loss, _ = chunked_loss(parse_formula("ce(noised) + kl(noised, clean)"), views, labels)
        else:
            p, q = ((hidden @ weight.T).float().log_softmax(-1) for hidden in (noised, clean))
            loss = cross_entropy(p, labels, reduction="sum") + kl_div(q, p, log_target=True, reduction="sum")
    loss.backward()
    weight.grad[0, 0].item()
    return tokens / (time.perf_counter() - start), (peak_memory(args.device) - before) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tokens", nargs="+", type=int, default=[256, 1024, 2048])
    parser.add_argument("--full-up-to", type=int, default=1024, help="largest batch to try with full logits")
    parser.add_argument("--vocabulary", type=int, default=256_206)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="bf16")
    args = parser.parse_args()
    for tokens in args.tokens:
        for way in ("chunked", "full")[: 1 + (tokens <= args.full_up_to)]:
            speed, memory = apart(measure, way, tokens, args)
            print(f"{tokens:6} tokens, {way:7}: {speed:6.0f} tokens/s, {memory:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
