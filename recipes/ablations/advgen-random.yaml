# AdvGen with a random candidate in place of the gradient's choice.
extends: advgen
advgen_choice: random
