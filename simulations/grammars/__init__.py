"""Grammars, which map parameters to the probabilities of forms. Each module defines one theory."""
