"""From a messy file to a tidy table, with the account of every row."""
