"""The dashboard's pages and their shared layout."""
