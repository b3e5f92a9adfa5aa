"""The spectral method of Bu et al. (2003), with the 2011 BYY-BMF paper's thresholds."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ...data.network import Network
from ..groups import SearchStep
from ..settings import ComplexSettings

SELECTED_FRACTION = 0.10
MIN_LINK_FRACTION = 0.01
TOLERANCE = 1e-8


def detect_groups(
    network: Network, settings: ComplexSettings, rng: np.random.Generator
) -> Iterator[SearchStep]:
    """Yield a group per positive eigenvalue: the interconnected proteins of highest loading."""
    adjacency = network.replace_weights(1.0).adjacency
    eigenvalues, eigenvectors = np.linalg.eigh(adjacency.toarray())
    loadings = np.abs(eigenvectors[:, eigenvalues > TOLERANCE].T)
    # Proteins with the same neighbours have equal loadings up to rounding; select all or none.
    selected_count = math.ceil(SELECTED_FRACTION * len(network))
    thresholds = np.sort(loadings, axis=1)[:, [-selected_count]] - TOLERANCE
    is_selected = loadings >= np.maximum(thresholds, TOLERANCE)
    min_links = MIN_LINK_FRACTION * is_selected.sum(axis=1, keepdims=True)
    is_member = is_selected & (is_selected @ adjacency >= min_links)
    yield SearchStep(1.0, sparse.csr_array(is_member, dtype=np.float64))
