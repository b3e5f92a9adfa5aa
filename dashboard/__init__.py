"""The web dashboard, its figures and its exports."""
