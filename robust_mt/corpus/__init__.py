"""Files, Hub datasets and lists, read into a cached `Dataset`. Start at `reading`. Imports no torch."""
