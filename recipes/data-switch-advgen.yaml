# Data-switch training in which x' is AdvGen's attack on the source. The curriculum sets its ratio.
extends: data-switch
noise: advgen
