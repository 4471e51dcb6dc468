# Miao et al. (2022) on WMT20 Chinese-English, from scratch. Not run at this size by this project.
# --train: the 22 million pairs of the WMT20 news task. --valid: newstest2019. --test: newstest2020.
# The batch is 32,000 tokens on eight devices; with fewer, raise gradient_accumulation_steps to match.
extends: iwslt14-de-en
model: scratch:wmt-base
source_lang: zh
target_lang: en
vocab_size: 32000
alpha: [0.5, 1.0, 1.5]
