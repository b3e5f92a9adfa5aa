"""The explorer page: settings, network figure, plots and tables."""
