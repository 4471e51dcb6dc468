# One operation alone, as in the paper's Table 5.
extends: data-switch
noise: swap
