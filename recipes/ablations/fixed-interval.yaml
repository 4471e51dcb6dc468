# "w/ FSI": r ~ U(0, R_max), with no curriculum.
extends: data-switch
noise_schedule: fixed-interval
