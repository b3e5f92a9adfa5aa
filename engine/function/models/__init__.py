"""Prediction models: the auto-probit, the calibrated classifier and the baselines."""
