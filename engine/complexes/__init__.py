"""Protein complex detection, scoring and significance testing."""
