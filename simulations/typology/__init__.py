"""Factorial typologies, and the representability of languages under a constraint set."""
