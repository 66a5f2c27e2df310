"""Compile a study, and simulate batches of its learners."""
