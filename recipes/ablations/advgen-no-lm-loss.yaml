# AdvGen with LMs that stay as the warm-up left them.
extends: advgen
advgen_lm_loss: false
