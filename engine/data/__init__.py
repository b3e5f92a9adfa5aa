"""Data model and import of networks, ontologies and annotations."""
