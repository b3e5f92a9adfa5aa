"""Cross-validation, accuracy metrics and significance tests for function predictions."""
