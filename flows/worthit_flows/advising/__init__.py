"""The flows that say what is worth doing next."""
