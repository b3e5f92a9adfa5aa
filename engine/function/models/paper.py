"""The auto-probit model as published by Jiang, Gold and Kolaczyk (2011)."""

import numpy as np

from .. import linear_algebra
from ..task import PredictionTask
from .autoprobit import Covariate, GPrior, ModelStructure


def build_structure(task: PredictionTask) -> ModelStructure:
    adjacency = task.network.adjacency
    noise, beta_max = linear_algebra.build_hub_weighted_precision(adjacency)
    empty_embedding = np.zeros((len(task.protein_indices), 0), np.float32)
    field = linear_algebra.build_laplacian_precision(adjacency)
    return ModelStructure(field, noise, False, beta_max, empty_embedding)


def build_covariates(task: PredictionTask, chain_count: int) -> list[Covariate]:
    return []


def build_g_prior(member_counts: np.ndarray) -> GPrior:
    """Return a uniform prior, Beta(1, 1), for each chain."""
    return GPrior(np.full(len(member_counts), 0.5), np.full(len(member_counts), 2.0))
