# The default: teach the encoder to read noisy text as the original model reads the clean text.
# Where there are no references, the original's own translations stand in for them.
objective: 0.5 * ce(noised) + 0.5 * distil(teacher, noised) + 2 * encoder_match(teacher, noised)
noise: realistic
noise_schedule: fixed-ratio  # the noise draws a writer for each text, from careful to careless
focus: true
rehearsal: 0.25              # or the model learns to correct order numbers away, and forgets its other directions

stages:
  - name: learn
    share: 4
    max_noise_ratio: 0.3
    noise_probability: 0.9
    learning_rate: 2.3e-4
  - name: settle             # milder text, much of it clean, wins back what the first stage disturbed
    share: 1
    max_noise_ratio: 0.2
    noise_probability: 0.7
    learning_rate: 1.0e-4

trainable: encoder
dropout: 0
whitening: 0.02
warmup_steps: 0.05
full_rate_tokens: 700        # at the full rate, a short run's small steps harm text unlike its corpus

selection: safe
metric_for_best_model: chrf

# With no --max-train-tokens: five passes over the data, or this many target tokens if that is less.
num_train_epochs: 5
default_budget: 2_000_000
