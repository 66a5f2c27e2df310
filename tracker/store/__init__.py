"""The SQL store, which is the record of every run."""
