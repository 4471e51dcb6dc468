# NLLB with adapters on its encoder, merged into a plain checkpoint at the end. NLLB's licence is CC BY-NC 4.0.
extends: robust
model: facebook/nllb-200-distilled-600M
lora_rank: 32
default_budget: 10_000_000
max_tokens: 2048
