"""What a model is: its pooling, family and priors, and its density in NumPy."""
