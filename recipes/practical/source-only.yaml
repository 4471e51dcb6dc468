# No parallel data: --train takes clean source-language text, one sentence a line, and the original model's own
# translations are the targets. The default recipe does this by itself; here the report is kept short as well.
extends: robust
max_test_pairs: 500
