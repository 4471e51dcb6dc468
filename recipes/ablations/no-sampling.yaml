# "w/o SS": r = R(t), with no sampling below it.
extends: data-switch
noise_schedule: no-sampling
