"""Export of figures, tables and reports to files, without a browser."""
