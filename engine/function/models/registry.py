"""Registry of auto-probit models and baselines. Implementations are imported lazily."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import resolve_name
from types import ModuleType
from typing import NamedTuple

from ...schema import Citation

Bounds = tuple[float, float]

JIANG = Citation(
    "Jiang et al. 2011",
    "Jiang X, Gold D, Kolaczyk ED (2011) Network-based auto-probit modeling for protein function "
    "prediction. Biometrics 67:958–966. doi:10.1111/j.1541-0420.2010.01519.x",
)
MOSTAFAVI = Citation(
    "Mostafavi et al. 2008",
    "Mostafavi S, Ray D, Warde-Farley D, Grouios C, Morris Q (2008) GeneMANIA: a real-time "
    "multiple association network integration algorithm for predicting gene function. Genome "
    "Biology 9(Suppl 1):S4. doi:10.1186/gb-2008-9-s1-s4",
)
NETWORK_ALONE_LABEL, SAMPLER_LABEL = "Network alone", "Auto-probit sampler"
_PACKAGE = "cofunction.engine.function.models"


class ModelEntry(NamedTuple):
    """An auto-probit variant. `module` defines the same three functions as models/paper.py.

    `tau2` and `beta` are default bounds. `description` and `g_prior` are methods paragraph text.
    With `uses_annotations`, the classifier takes the sampler's role if there are annotations.
    """

    title: str
    module: str
    tau2: Bounds
    beta: Bounds
    description: str
    g_prior: str = "uniform"
    citations: tuple[Citation, ...] = (JIANG,)
    uses_annotations: bool = False

    def load_module(self) -> ModuleType:
        return import_module(self.module)


class BaselineEntry(NamedTuple):
    """A baseline. `function` names a `BaselineFunction` (baselines.py) as "module:function"."""

    function: str
    citations: tuple[Citation, ...] = ()

    def load_function(self) -> Callable:
        return resolve_name(self.function)


MODELS = {
    "recommended": ModelEntry(
        "Recommended model",
        f"{_PACKAGE}.recommended",
        tau2=(4.0, 4.0),
        beta=(0.97, 0.97),
        description=f"Cofunction's recommended model, which extends the auto-probit model "
        f"({JIANG}) with a degree-normalised field and with covariates for degree and for a "
        "spectral embedding of the whole network",
        g_prior="informative beta",
        uses_annotations=True,
    ),
    "paper": ModelEntry(
        "Published model",
        f"{_PACKAGE}.paper",
        tau2=(1.0, 25.0),
        beta=(0.0, 0.99),
        description=f"the auto-probit model ({JIANG}), given a proper prior on its overall level",
    ),
}
BASELINES = {
    "Neighbour voting": BaselineEntry(f"{_PACKAGE}.baselines:vote_by_neighbours"),
    "Kernel logistic regression": BaselineEntry(f"{_PACKAGE}.baselines:fit_kernel_logistic"),
    "Label propagation": BaselineEntry(f"{_PACKAGE}.baselines:propagate_labels", (MOSTAFAVI,)),
    "Degree alone": BaselineEntry(f"{_PACKAGE}.baselines:predict_from_degree"),
}
