"""The built-in algorithms. Each folder registers through the `worthit` entry point, as any package can."""
