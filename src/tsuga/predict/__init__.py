"""What the fits predict: deaths, rates, effects and curves, by model and for the ensemble."""
