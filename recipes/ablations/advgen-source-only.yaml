# AdvGen's attack on the source, with a clean decoder input.
extends: advgen
advgen_target_ratio: 0
