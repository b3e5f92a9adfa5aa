"""Dispatch to a registered detector, with a reproducible random number generator."""

import zlib
from collections.abc import Iterator
from importlib import import_module

import numpy as np

from ...data.network import Network
from ..constants import MIN_COMPLEX_SIZE
from ..groups import SearchStep, build_partition, split_components
from ..settings import ComplexSettings
from .registry import DETECTORS


def create_rng(seed: int, purpose: str, replicate: int = 0) -> np.random.Generator:
    """Return a generator that depends only on `seed`, `purpose` and `replicate`."""
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), replicate])


def run_detector(
    method: str,
    network: Network,
    settings: ComplexSettings,
    rng: np.random.Generator | None = None,
    *,
    fast: bool = False,
) -> Iterator[SearchStep]:
    """Return the search steps of `method`. Their groups are not filtered by size."""
    if len(network) < MIN_COMPLEX_SIZE or not network.edge_count:
        labels = np.zeros(len(network), dtype=np.int64)
        return iter([SearchStep(1.0, build_partition(split_components(network.adjacency, labels)))])
    module = import_module(DETECTORS[method].module)
    detect_groups = module.detect_groups
    if fast:
        detect_groups = getattr(module, "detect_groups_fast", detect_groups)
    return detect_groups(network, settings, rng or create_rng(settings.seed, method))
