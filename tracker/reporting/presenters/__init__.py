"""One module per analysis: its command, summary rows, report sections and figures."""
