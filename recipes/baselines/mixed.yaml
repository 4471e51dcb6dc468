# Transformer-Mixed: cross-entropy on clean and noised examples, half and half.
extends: ft
noise_probability: 0.5
