# Miao et al. (2022) on WMT14 English-German, from scratch. Not run at this size by this project.
# The batch is 32,000 tokens on eight devices; with fewer, raise gradient_accumulation_steps to match.
extends: iwslt14-de-en
model: scratch:wmt-base
source_lang: en
target_lang: de
train: wmt/wmt14:de-en:train       # 4.5 million pairs
valid: wmt/wmt14:de-en:validation  # newstest2013
test: wmt/wmt14:de-en:test         # newstest2014
vocab_size: 32000
alpha: [0.5, 1.0, 1.5]
