"""What a model is: a family, a link and a sum of terms, with their priors and densities."""
