"""The workflow that joins the other layers, its result, and its folder on disk."""
