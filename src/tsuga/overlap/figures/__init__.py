"""Figures of the experiments on Bayes factors between overlapping models."""
