"""Inference of a file's schema from a sample of its rows. Nothing here parses a whole file."""
