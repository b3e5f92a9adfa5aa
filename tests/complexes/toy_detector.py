"""A minimal detector that reports each connected component as a complex."""

from scipy.sparse.csgraph import connected_components

from cofunction.engine.complexes.groups import SearchStep, build_partition
from cofunction.engine.complexes.methods.registry import Detector
from cofunction.engine.schema import Citation, Sentence

CITATION = Citation("Toy 2020", "Toy A (2020) Parts. doi:10.0/toy")
DETECTOR = Detector(
    "Parts", __name__, lambda: Sentence(f"Parts were taken ({CITATION}).", (CITATION,))
)


def detect_groups(network, settings, rng):
    yield SearchStep(1.0, build_partition(connected_components(network.adjacency)[1]))
