"""The settings of a study, with their loading and validation, and the built-in studies."""
