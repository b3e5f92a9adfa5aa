"""Accuracy and speed benchmarks; see docs/benchmarks.md."""
