"""Artificial photos of text: characters, words and scenes, with every level of ground truth."""
