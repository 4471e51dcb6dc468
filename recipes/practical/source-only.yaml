# No parallel data: --train takes clean source-language text, one sentence a line. The default recipe does the same
# with such text. But with no references the check on clean quality is weak, so this one validates on more of it.
extends: robust
max_valid_pairs: 1000
