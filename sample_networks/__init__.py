"""Data files of the bundled human sample."""
