"""Tables, figures, reports and exported files."""
