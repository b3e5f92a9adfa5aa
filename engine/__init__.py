"""Data model, algorithms and job execution, independent of any user interface."""
