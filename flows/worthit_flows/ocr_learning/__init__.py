"""Artificial data for OCR, training on it, and measuring what it is worth."""
