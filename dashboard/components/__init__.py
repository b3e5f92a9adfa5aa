"""Dash components shared by several pages."""
