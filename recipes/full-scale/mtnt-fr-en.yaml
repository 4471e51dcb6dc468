# Miao et al. (2022) on French-English, from scratch. Not run at this size by this project.
# --train: the 2.2 million clean pairs that come with MTNT (Michel and Neubig 2018). --valid: newsdiscussdev2015.
# --test: newstest2014, newsdiscusstest2015, and the MTNT test sets of 2018 and 2019.
extends: iwslt14-de-en
model: scratch:wmt-base
source_lang: fr
target_lang: en
vocab_size: 16000
max_tokens: 8192  # one device
num_stages: 6
alpha: [0.5, 1.0, 1.5]
