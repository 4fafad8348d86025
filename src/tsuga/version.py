"""The one place that holds the version, for the package and for saved runs."""

__version__ = "0.2.0"
