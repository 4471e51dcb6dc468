"""`python -m robust_mt`, which is also what `accelerate launch -m robust_mt` runs."""

from robust_mt.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
