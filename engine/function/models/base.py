"""The interface through which the jobs use either model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..features.base import Smoothing
from ..schema import PosteriorEstimate
from ..settings import MIN_CANDIDATE_ODDS_RATIO, MIN_CANDIDATE_PROBABILITY
from .registry import Bounds

# The columns of `Estimates.statistics`. `likely` marks the proteins that may be candidates.
STATISTIC_COLUMNS = (
    *("probability", "lift", "lower", "upper", "likely"),
    *("heldout_probability", "heldout_lower", "heldout_upper", "network_probability"),
)
PRIOR_POINT_COUNT = 101


class Step(NamedTuple):
    """A model's progress in [0, 1], with the text of a `Snapshot`."""

    fraction: float
    stage: str
    detail: str = ""


class Estimates(NamedTuple):
    """Two tables indexed by protein index in the full network.

    `statistics` has STATISTIC_COLUMNS. `contributions` has each feature label's part of the score.
    """

    statistics: pd.DataFrame
    contributions: pd.DataFrame


class ModelFit(ABC):
    """One model's fit to one cross-validated task. Every number of a run comes from one of these.

    Iterate over `iter_steps`. Once `has_estimates` is true, the other methods describe the fit so
    far. A model is used for one of `iter_steps`, `iter_grid_scores` and `iter_variant_scores`.
    """

    has_estimates = False

    @property
    def annotation_rate(self) -> float:
        """The factor that turns a held-out score into the probability of being annotated."""
        return 1.0

    @abstractmethod
    def iter_steps(self, is_informative: bool) -> Iterator[Step]:
        """Fit the model. Without a signal, it need not refine its estimates."""

    @abstractmethod
    def compute_heldout_scores(self) -> dict[str, np.ndarray]:
        """Return the task's proteins' held-out probabilities by method name, the model's first."""

    @abstractmethod
    def compute_estimates(self, is_final: bool) -> Estimates:
        """Return estimates for the task's proteins and, if `is_final`, the requested others."""

    @abstractmethod
    def summarise_parameters(self) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """Return the model's fields of `PredictSummary`, and its tables, such as `draws`."""

    @abstractmethod
    def iter_notes(self) -> Iterator[str]:
        """Yield the caveats of the finished fit."""

    @abstractmethod
    def iter_grid_scores(
        self, tau2_values: Sequence[float], beta_values: Sequence[float]
    ) -> Iterator[tuple[float, dict[Smoothing, np.ndarray]]]:
        """Yield progress, with the held-out scores of the grid points that have just finished."""

    @abstractmethod
    def iter_variant_scores(self) -> Iterator[tuple[float, dict[str, np.ndarray]]]:
        """Yield progress, with the held-out scores of the variants that `releases` compares."""


def exceeds_candidate_threshold(
    probability: np.ndarray, lift: np.ndarray, base_rate: np.ndarray | float
) -> np.ndarray:
    """Test the minimum `probability`, and the odds of lift·base_rate against those of the base."""
    min_lift = MIN_CANDIDATE_ODDS_RATIO / (1 + (MIN_CANDIDATE_ODDS_RATIO - 1) * base_rate)
    return (probability >= MIN_CANDIDATE_PROBABILITY) & (lift >= min_lift)


def summarise_draws(draws: np.ndarray) -> PosteriorEstimate:
    statistics = draws.mean(), *np.quantile(draws, [0.025, 0.975])
    mean, lower, upper = (float(f"{value:.6g}") for value in statistics)
    return PosteriorEstimate(mean=mean, lower=lower, upper=upper)


def compute_beta_log_prior(beta: np.ndarray, bounds: Bounds) -> np.ndarray:
    """Return the paper's unnormalised log prior: a normal with `bounds` at its mean ± 3σ."""
    low, high = bounds
    return -0.5 * ((beta - (low + high) / 2) / ((high - low) / 6)) ** 2


def evaluate_prior(name: str, bounds: Bounds) -> tuple[np.ndarray, np.ndarray]:
    """Return points between `bounds`, and the unnormalised log prior of τ² or β at them."""
    if name == "tau2":
        points = np.geomspace(*bounds, PRIOR_POINT_COUNT)
        return points, -np.log(points)
    points = np.linspace(*bounds, PRIOR_POINT_COUNT)
    return points, compute_beta_log_prior(points, bounds)


def build_priors_table(priors: dict[str, tuple[np.ndarray, np.ndarray]]) -> pd.DataFrame:
    """Tabulate each parameter's density, from its points and unnormalised log density."""
    rows = []
    for name, (points, log_density) in priors.items():
        density = np.exp(log_density - log_density.max())
        density /= np.trapezoid(density, points)
        rows += [(name, *point) for point in zip(points, density, strict=True)]
    dtypes = {"parameter": "str", "x": "float64", "density": "float64"}
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
