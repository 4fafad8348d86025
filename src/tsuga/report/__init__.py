"""A run's record as words, tables, figures and the HTML page."""
