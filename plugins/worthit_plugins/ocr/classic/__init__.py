"""The `classic` pipeline: detect, segment, recognise, correct."""
