"""Complex detection algorithms and their registry."""
