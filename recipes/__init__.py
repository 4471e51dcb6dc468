"""The built-in recipes, installed as `robust_mt.recipes`."""
