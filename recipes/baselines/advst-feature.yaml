# Adversarial stability training, with Gaussian noise on the source's embeddings.
extends: advst
noise: gaussian
