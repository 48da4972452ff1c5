"""Models whose scores are linear in the features, and their compiled loops."""
