"""Settings of complex detection and biclustering."""

from collections.abc import Collection
from typing import Literal

from pydantic import Field, field_validator

from ..formatting import join_words
from ..settings import NetworkFilter, Settings
from .constants import MIN_REWIRINGS
from .methods.registry import DETECTORS

INFLATION_LIMITS = (1.2, 6.0)

_SEED_FIELD = Field(
    0, ge=0, title="Seed", description="The same seed and data give the same result."
)


def select_primary_method(methods: Collection[str]) -> str:
    """Return the method that determines a run's verdict: "recommended", or else the first."""
    return "recommended" if "recommended" in methods else next(iter(methods))


class ComplexSettings(NetworkFilter):
    """Which methods look for complexes, and how."""

    methods: tuple[str, ...] = Field(
        ("recommended",),
        min_length=1,
        title="Methods",
        description=f"The methods to run, of {join_words(list(DETECTORS))}. "
        "Each gives the same result alone as beside the others.",
    )
    inflation: float = Field(
        2.0, ge=INFLATION_LIMITS[0], le=INFLATION_LIMITS[1], title="MCL inflation"
    )
    """Raise it to make MCL's complexes smaller and tighter."""
    search: Literal["restarts", "leiden"] = Field("restarts", title="BYY-BMF search")
    """Random restarts are the paper's search. The Leiden search reaches a higher harmony, and on
    noisy networks reports fewer, surer complexes."""
    restarts: int = Field(20, ge=1, le=10_000, title="BYY-BMF restarts")
    """Raise it to search longer for a higher harmony. The paper used 1,000."""
    overlap: bool = Field(True, title="Allow overlap")
    """Let the recommended method's complexes share subunits and lie inside assemblies."""
    resolution: float | None = Field(None, gt=0, lt=1, title="Resolution")
    """If set, the recommended method searches at this one resolution, and a higher one gives
    smaller complexes. Unset, it weighs groups of every size."""
    rewirings: int | None = Field(None, ge=MIN_REWIRINGS, le=1_000, title="Rewired networks")
    """Raise it for steadier q-values, at the price of a longer run. If unset, from 200 for a
    network with few complexes down to 2 for one with many."""
    seed: int = _SEED_FIELD

    @field_validator("methods")
    @classmethod
    def _validate_methods(cls, methods: tuple[str, ...]) -> tuple[str, ...]:
        if not DETECTORS.keys() >= set(methods):
            raise ValueError(f"Choose from {join_words(list(DETECTORS))}")
        return tuple(dict.fromkeys(methods))


class BiclusterSettings(Settings):
    """How a rectangular table, such as bait × prey or gene × condition, is biclustered."""

    threshold: float = Field(0.5, title="Threshold")
    """Values at or above it count as present. Raise it to keep only strong signals."""
    restarts: int = Field(20, ge=1, le=10_000, title="Restarts")
    """Raise it to search longer for a higher harmony."""
    trim: bool = Field(True, title="Trim")
    """Leave out the rows and columns that fit no bicluster better than chance."""
    seed: int = _SEED_FIELD
