"""The Python API. Import its names from the top-level `cofunction` package.

Keyword arguments match the CLI options, with underscores for hyphens. An invalid file, name or
setting raises `InputError`.
"""
