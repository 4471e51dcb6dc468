"""The checks that decide a release: what a score cannot see, found without references."""
