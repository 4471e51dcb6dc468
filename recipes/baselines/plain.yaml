# Ordinary fine-tuning on clean text, with the optimizer and selection of data-switch.
extends: data-switch
stages: null
num_stages: 1
objective: ce(clean)
