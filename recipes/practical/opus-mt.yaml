# An OPUS-MT model on one GPU. The model fixes the languages; name another pair with --model.
extends: robust
model: Helsinki-NLP/opus-mt-en-de
default_budget: 20_000_000
generation_num_beams: 4
