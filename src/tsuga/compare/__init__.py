"""Which model predicts best: held-out scores, their repair, cross-validation and evidence."""
