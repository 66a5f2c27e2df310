"""Analyses of stored runs, one per module. `tracker/reporting/registry.py` lists them, with their presenters."""
