"""Single cells as text and as numbers, which both finding a table in a file and parsing its columns need."""
