"""The experiments. Each takes a random generator and returns tables by name."""
