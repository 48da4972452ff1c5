"""The flows that learn from ratings."""
