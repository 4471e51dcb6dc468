"""Languages, sentences and protected spans: one definition of each, for noise, decoding and checks."""
