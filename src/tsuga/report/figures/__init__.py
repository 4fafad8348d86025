"""A run's figures. Each takes tables and a Context, and returns a ggplot."""
