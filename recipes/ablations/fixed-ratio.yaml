# "w/ FNR": r = R_max at every step.
extends: data-switch
noise_schedule: fixed-ratio
