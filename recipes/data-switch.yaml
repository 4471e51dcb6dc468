# Iterative scheduled data-switch training (Miao et al., COLING 2022), with a learning rate for a pretrained model.
stages:
  - name: adversarial  # Equation 1
    objective: ce(noised) + alpha * kl(noised, clean)
    share: 4           # 200,000 steps to the other's 150,000
  - name: authentic    # Equation 2
    objective: ce(clean) + alpha * kl(clean, noised)
    share: 3
num_stages: 5
alpha: 1.5             # [0.5, 1.0, 1.5] searches in the first stage, as the paper does

noise: paper
max_noise_ratio: 0.1
noise_schedule: curriculum

label_smoothing_factor: 0.1
learning_rate: 3.0e-5
lr_scheduler_type: inverse_sqrt
warmup_steps: 0.1
adam_beta1: 0.9
adam_beta2: 0.98
adam_epsilon: 1.0e-9

selection: guarded
metric_for_best_model: bleu
default_budget: 2_000_000
