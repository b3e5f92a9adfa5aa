"""The job registry, storage of runs and results, and background execution."""
