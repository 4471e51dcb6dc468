# Miao et al. (2022) on IWSLT14 German-English, from scratch. Not run at this size by this project.
# --train: the 160,000 TED pairs of the IWSLT 2014 campaign. --valid: dev2010 and dev2012. --test: tst2010 to tst2012.
extends: data-switch
model: scratch:iwslt
source_lang: de
target_lang: en
vocab_size: 10000
stage_steps: [200000, 150000]  # adversarial, authentic
max_tokens: 4096               # one device
learning_rate: 5.0e-4
warmup_steps: 4000
generation_num_beams: 5
max_valid_pairs: 10000
