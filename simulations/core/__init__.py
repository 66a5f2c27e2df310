"""Data structures that every package shares: tableaux, models, scores, random streams and errors."""
