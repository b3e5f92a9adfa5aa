"""Analysis of a hit list: enrichment, connectivity, connectors and candidate members."""
