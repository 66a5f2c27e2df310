"""Plan, execute, resume, extend and verify runs."""
