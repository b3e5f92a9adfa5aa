"""Analyses of one protein (`protein_profile`) or of a list of hits (`hit_list`)."""
