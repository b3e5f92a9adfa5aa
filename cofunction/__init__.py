"""Protein function prediction and complex detection from interaction networks.

import cofunction
data = cofunction.load("network.tsv", annotations="goa.gaf.gz")
result = cofunction.predict(data, target="DNA repair")
result.tables["predictions"]
"""

import lazy_loader

# Load the names in __init__.pyi lazily, because every worker and `--help` imports this module.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
