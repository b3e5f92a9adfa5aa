"""Implementations of the CLI commands, their options and their output."""
