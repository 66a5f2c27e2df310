"""Likelihoods, their optima, identifiability and profile-likelihood intervals."""
