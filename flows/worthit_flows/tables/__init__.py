"""The flows that train on a table."""
