# A small Marian and its vocabulary, from a corpus of some tens of thousands of pairs, on clean text.
extends: plain
model: scratch:small
learning_rate: 2.0e-3
lr_scheduler_type: linear
max_tokens: 1024
num_train_epochs: 10
