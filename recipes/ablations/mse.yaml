# "KL=>MSE": the decoder's last hidden states are pulled together in place of the distributions.
extends: data-switch
stages:
  - {name: adversarial, share: 4, objective: 'ce(noised) + alpha * decoder_mse(noised, clean)'}
  - {name: authentic, share: 3, objective: 'ce(clean) + alpha * decoder_mse(clean, noised)'}
