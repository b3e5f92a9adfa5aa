"""Feature sources: the classifier's inputs for each pair of a protein and a term."""
