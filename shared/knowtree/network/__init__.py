"""The Bayesian network: its parameters, and exact inference on it."""
