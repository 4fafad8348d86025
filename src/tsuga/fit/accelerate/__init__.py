"""What makes sampling fast without changing the posterior that it finds."""
