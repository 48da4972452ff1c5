"""The flow that compares optimizers, and its result."""
