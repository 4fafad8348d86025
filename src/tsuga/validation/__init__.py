"""Whether the answer can be trusted: held-out scores, calibration, evidence and recovery."""
