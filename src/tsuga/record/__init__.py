"""A run as data: what was asked, what was found, and where it came from."""
