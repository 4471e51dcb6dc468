# mBART-50 for one direction, on a GPU of modest memory. Other directions share the encoder and are not checked.
extends: robust
model: facebook/mbart-large-50-many-to-many-mmt
default_budget: 10_000_000
max_tokens: 2048
gradient_accumulation_steps: 2
