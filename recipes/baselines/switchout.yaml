# SwitchOut (Wang et al. 2018): random replacements in the source and in the decoder's input.
extends: ft
noise: switchout
