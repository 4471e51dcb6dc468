# Adversarial stability training (Cheng et al., ACL 2018), with lexical perturbations.
extends: ft
objective: ce(clean) + ce(noised) + invariance(clean, noised)
noise: similar-tokens
max_noise_ratio: 0.2
