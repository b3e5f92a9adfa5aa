"""Small synthetic data sets with a known ground truth."""

from collections import deque
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cofunction.engine.data.annotations import Annotations
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.network import Network
from cofunction.engine.data.ontology import Ontology
from cofunction.engine.function.jobs import PREDICT
from cofunction.engine.function.settings import PredictSettings
from tests.function.synthetic_dataset import (
    MODULE_INDEX,
    PROTEIN_IDS,
    make_synthetic_dataset,
)

TERM_NAMES = ["root", "parent", "target", "detail", "sibling", "elsewhere", "place"]
ROOT, PARENT, TARGET, TARGET_CHILD, SIBLING, OTHER_BRANCH, COMPONENT_TERM = range(len(TERM_NAMES))
ONTOLOGY = Ontology(
    terms=pd.DataFrame(
        {
            "id": [f"GO:{index + 1:07}" for index in range(len(TERM_NAMES))],
            "name": TERM_NAMES,
            "aspect": ["biological_process"] * COMPONENT_TERM + ["cellular_component"],
        }
    ),
    # "detail" has two parents, so annotating it implies "elsewhere" as well as "target".
    links=pd.DataFrame(
        [
            (PARENT, ROOT),
            (TARGET, PARENT),
            (TARGET_CHILD, TARGET),
            (SIBLING, PARENT),
            (OTHER_BRANCH, ROOT),
            (TARGET_CHILD, OTHER_BRANCH),
        ],
        columns=["child", "parent"],
    ),
    synonyms=pd.DataFrame({"term": [TARGET], "text": ["aim"]}),
    retired=pd.DataFrame({"id": ["GO:0000099"], "name": "old", "term": TARGET, "certain": True}),
)


def make_annotations(protein_count, members, negated_proteins=(), electronic_members=None):
    """Return annotations from mappings of term to proteins. IEA rows are excluded rows."""

    def build_rows(mapping, **columns):
        pairs = [(protein, term) for term, proteins in mapping.items() for protein in proteins]
        return pd.DataFrame(pairs, columns=["protein", "term"], dtype=int).assign(**columns)

    tables = (
        build_rows(members, negated=False),
        build_rows({TARGET: negated_proteins}, negated=True),
    )
    rows = pd.concat(tables, ignore_index=True).assign(evidence="IDA", reference="")
    excluded_rows = build_rows(electronic_members or {}, evidence="IEA")
    return Annotations(ONTOLOGY, protein_count, rows, excluded_rows=excluded_rows)


def make_domains(proteins_by_domain):
    rows = [
        (protein, domain, f"{domain} fold")
        for domain, proteins in proteins_by_domain.items()
        for protein in proteins
    ]
    table = pd.DataFrame(rows, columns=["protein", "domain", "name"])
    return table.astype({"protein": int, "domain": "str", "name": "str"})


def make_dataset(protein_count, edges, members, weights=1.0, negated_proteins=()):
    ids = pd.Index([f"P{index}" for index in range(protein_count)])
    network = Network.from_pairs(ids, *np.reshape(edges, (-1, 2)).astype(int).T, weights)
    proteins = pd.DataFrame({"protein": ids, "symbol": "S" + ids, "description": ""})
    return Dataset(
        "Toy",
        network,
        proteins,
        ONTOLOGY,
        make_annotations(protein_count, members, negated_proteins),
    )


def make_modular_edges(protein_count, seed=0):
    """Return edges and weights for modules of 20 consecutive proteins; about 80% are internal."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(protein_count, size=4 * protein_count)
    module_targets = sources // 20 * 20 + rng.integers(20, size=len(sources))
    targets = np.where(
        rng.random(len(sources)) < 0.8,
        module_targets,
        rng.integers(protein_count, size=len(sources)),
    )
    return np.transpose([sources, targets]), rng.uniform(0.4, 1, len(sources))


# The target term annotates the first two modules, except for these proteins.
MISSING, UNCHARACTERISED, NEGATED = [3, 25], [9], [11]
MEMBERS = {
    PARENT: np.setdiff1d(range(120), UNCHARACTERISED),
    TARGET: np.setdiff1d(range(40), MISSING + UNCHARACTERISED + NEGATED),
    SIBLING: range(60, 100),
    OTHER_BRANCH: range(120, 220),
    COMPONENT_TERM: range(0, 50, 2),
}


@pytest.fixture(scope="session")
def toy_dataset():
    edges, weights = make_modular_edges(240)
    return make_dataset(240, edges, MEMBERS, weights, NEGATED)


@pytest.fixture(scope="session")
def module_dataset():
    return make_synthetic_dataset()


@pytest.fixture(scope="session")
def domain_dataset(module_dataset):
    """Modules with one domain each, on every second protein."""
    proteins = np.arange(0, len(PROTEIN_IDS), 2)
    domains = {
        f"PF{index:02}": proteins[MODULE_INDEX[proteins] == index] for index in set(MODULE_INDEX)
    }
    domains |= {"COMMON": range(0, len(PROTEIN_IDS), 7), "UNIQUE": [2]}
    return replace(module_dataset, domains=make_domains(domains))


@pytest.fixture(scope="session")
def module_result(module_dataset):
    return run_prediction(module_dataset, target="process 0")


def get_final_result(snapshots):
    return deque(snapshots, 1)[0].result


def run_prediction(dataset, **settings):
    defaults = {"target": "target", "compare_sampler": False}
    return PREDICT.compute_result(dataset, PredictSettings(**defaults | settings))


def get_methods_text(result):
    """Return the methods paragraph and its citations, after checking that each one is cited."""
    sentences = list(result.job.describe_methods(result))
    assert all(item.label in sentence.text for sentence in sentences for item in sentence.citations)
    citations = {citation for sentence in sentences for citation in sentence.citations}
    return " ".join(sentence.text for sentence in sentences), citations


def get_predictions(result):
    """Return the predictions table, indexed by protein index."""
    table = result.tables["predictions"]
    return table.set_index(table["protein"].str[1:].astype(int)).sort_index()
