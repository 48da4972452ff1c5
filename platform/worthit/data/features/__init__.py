"""From parsed columns to the numbers that models learn from."""
