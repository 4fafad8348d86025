"""From a tidy table to a Survey: its rows, its factors and the encoding of its predictors."""
