"""Ranking arguments in Optimality Theory: which rankings a language needs, and why."""
