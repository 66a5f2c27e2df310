"""Learning algorithms, which estimate a grammar's parameters from a teacher's words. Each has its own module."""
