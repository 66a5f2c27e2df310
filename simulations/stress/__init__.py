"""The candidates, constraints and languages of stress studies."""
