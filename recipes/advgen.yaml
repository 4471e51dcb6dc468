# Doubly adversarial inputs (Cheng, Jiang and Macherey, ACL 2019), with a learning rate for a pretrained model.
noise: advgen
objective: ce(clean) + ce(noised)  # and the two LMs' losses

max_noise_ratio: 0.15              # gamma_src
noise_schedule: fixed-ratio
advgen_target_ratio: 0.15          # gamma_trg
advgen_candidates: 10
advgen_lambda: 0.5

learning_rate: 1.0e-4
warmup_steps: 0.1

selection: guarded
metric_for_best_model: bleu
default_budget: 1_000_000
