objective: kl(teacher, noised)
noise: realistic
max_noise_ratio: 0.3
noise_schedule: fixed-ratio
trainable: encoder
dropout: 0
learning_rate: 3.0e-4
warmup_steps: 0.05
selection: safe
metric_for_best_model: chrf
num_train_epochs: 5
default_budget: 1_000_000
