# AdvGen's changes to the decoder input, at uniform positions, with a clean source.
extends: advgen
advgen_source: false
