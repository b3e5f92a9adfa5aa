from collections import deque

import numpy as np
import pandas as pd
import pytest

from cofunction.dashboard.state.network_figure import build_network_figure
from cofunction.dashboard.state.restoration import build_view_model
from cofunction.dashboard.state.ui_state import UIState
from cofunction.engine.data.importing.loading import build_dataset
from cofunction.engine.runs.jobs import JOBS

PARENT, TARGET = "GO:0006396", "GO:0008380"
FAST_SETTINGS = {"parent": "GO:0008033", "target": "GO:0006400", "folds": 3, "max_sweeps": 200}
FAST_SETTINGS |= {"score_outside": False}
# Names with special meaning in HTML, plotly, matplotlib, XML or a spreadsheet.
SPECIAL_NAMES = ["<b>bold</b>", "$\\alpha$", "=1+1", "OCT1", "a&b", "%{x}", "_low", "007"]


def run_job(kind, data, **settings):
    job = JOBS[kind]
    return deque(job.run(data, job.settings(**settings)), maxlen=1)[0].result


def make_view_model(dataset, *results, **fields):
    """Return a `ViewModel` of `results`, with `fields` replaced in its `UIState`."""
    view_model = (
        build_view_model(dataset, *results)
        if results
        else build_view_model(dataset).replace_state(UIState(dataset_id=""))
    )
    return view_model.replace_state(view_model.state.replace_fields(**fields))


def make_network_figure(dataset, *results, **fields):
    return build_network_figure(make_view_model(dataset, *results, **fields))


@pytest.fixture(scope="session")
def sample(reduced_sample):
    """The reduced sample: figures show only a subnetwork, which it contains in full."""
    return reduced_sample


@pytest.fixture(scope="session")
def prediction(sample):
    return run_job("predict", sample, parent=PARENT, target=TARGET)


@pytest.fixture(scope="session")
def complexes(sample):
    methods = ("recommended", "byy-bmf", "mcl")
    return run_job("complexes", sample, parent=PARENT, methods=methods, restarts=3, inflation=2.4)


@pytest.fixture(scope="session")
def results(sample, prediction, complexes):
    """One finished result of each kind that has figures."""
    block_matrix = pd.DataFrame(np.kron(np.eye(3), np.ones((4, 3)))).rename(index=str, columns=str)
    return {
        "predict": prediction,
        "paper": run_job("predict", sample, model="paper", **FAST_SETTINGS),
        "tune": run_job("tune", sample, **FAST_SETTINGS),
        "complexes": complexes,
        "inflation": run_job("inflation", sample, parent=FAST_SETTINGS["parent"]),
        "bicluster": run_job("bicluster", block_matrix.sample(frac=1, random_state=0), restarts=2),
    }


@pytest.fixture(scope="session")
def special_dataset():
    """A data set of two cliques, one of them named with `SPECIAL_NAMES`."""
    cliques = (SPECIAL_NAMES, [f"P{index}" for index in range(8)])
    pairs = [
        (source, target)
        for names in cliques
        for source in names
        for target in names
        if source < target
    ]
    return build_dataset(pd.DataFrame(pairs, columns=["source", "target"]), name="<i>mine</i>")
