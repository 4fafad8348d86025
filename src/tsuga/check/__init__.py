"""Whether the answer can be trusted: calibration, sensitivity to priors and model recovery."""
