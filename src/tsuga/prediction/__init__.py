"""Predictive distributions of one model and of the ensemble."""
