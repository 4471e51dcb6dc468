# Indisc-Model of the paper's Section 2: both views, with their mean encoder outputs pulled together.
extends: ft
objective: ce(clean) + ce(noised) + encoder_mse(clean, noised)
