"""From a model and rows to a posterior: the Stan programs, their data and the sampler."""
