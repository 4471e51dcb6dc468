# Transformer-Indisc: both views in one stage, with the mean of the two KL directions.
extends: ft
objective: ce(clean) + ce(noised) + 0.5 * alpha * kl(clean, noised) + 0.5 * alpha * kl(noised, clean)
