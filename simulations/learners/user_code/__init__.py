"""Record the source text of users' code, and identify it by a fingerprint."""
