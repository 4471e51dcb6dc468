# Transformer-FT: cross-entropy on noised text alone, at a fixed ratio.
extends: plain
objective: ce(noised)
noise_schedule: fixed-ratio
