"""From a path or standard input to bytes, a database, or numbered lines with the damage of pasting undone."""
