"""A synthetic data set large enough to train on, with one informative and one random layer."""

import numpy as np
import pandas as pd

from cofunction.engine.data.annotations import Annotations
from cofunction.engine.data.dataset import Dataset
from cofunction.engine.data.network import Layer, Network, combine_layers
from cofunction.engine.data.ontology import Ontology

MODULE_COUNT, MODULE_SIZE = 30, 30
PROTEIN_COUNT = MODULE_COUNT * MODULE_SIZE
# Terms: one for each module, one for each pair of modules, a root, and one that all proteins have.
FIRST_PAIR_TERM, ROOT, HOUSEKEEPING = MODULE_COUNT, MODULE_COUNT * 3 // 2, MODULE_COUNT * 3 // 2 + 1
PROTEIN_IDS = pd.Index([f"P{index}" for index in range(PROTEIN_COUNT)])
MODULE_INDEX = np.arange(PROTEIN_COUNT) // MODULE_SIZE
# The last two thirds of each module are annotated to its term. Its first protein has no annotation.
IS_ANNOTATED, IS_UNCHARACTERISED = (
    np.arange(PROTEIN_COUNT) % MODULE_SIZE >= MODULE_SIZE // 3,
    np.arange(PROTEIN_COUNT) % MODULE_SIZE == 0,
)
LINKS = [(term, FIRST_PAIR_TERM + term // 2) for term in range(MODULE_COUNT)]
LINKS += [(term, ROOT) for term in (*range(FIRST_PAIR_TERM, ROOT), HOUSEKEEPING)]
NO_TERMS = np.empty(0, int)
ONTOLOGY = Ontology(
    pd.DataFrame(
        {
            "id": [f"GO:{term + 1:07}" for term in range(HOUSEKEEPING + 1)],
            "name": [f"process {term}" for term in range(HOUSEKEEPING + 1)],
            "aspect": "biological_process",
        }
    ),
    pd.DataFrame(LINKS, columns=["child", "parent"]),
    pd.DataFrame({"term": NO_TERMS, "text": pd.array([], "str")}),
    pd.DataFrame({"id": ["GO:0009999"], "name": "old", "term": 0, "certain": True}),
)


def make_layer(name, kind, internal_fraction, seed):
    """Return a layer with four edges per protein, `internal_fraction` of them within a module."""
    rng = np.random.default_rng(seed)
    sources = rng.integers(PROTEIN_COUNT, size=4 * PROTEIN_COUNT)
    module_targets, random_targets = (
        MODULE_INDEX[sources] * MODULE_SIZE + rng.integers(MODULE_SIZE, size=len(sources)),
        rng.permutation(sources),
    )
    targets = np.where(rng.random(len(sources)) < internal_fraction, module_targets, random_targets)
    return Layer(name, Network.from_pairs(PROTEIN_IDS, sources, targets), kind)


def make_annotation_rows(proteins, terms, **columns):
    defaults = {"evidence": "IDA", "negated": False, "reference": "", "date": 0}
    return pd.DataFrame({"protein": proteins, "term": terms} | defaults | columns)


def make_module_annotations(is_annotated=IS_ANNOTATED, *extra_rows):
    references = [f"PMID:{protein}" for protein in np.flatnonzero(is_annotated)]
    tables = [
        make_annotation_rows(
            np.flatnonzero(is_annotated), MODULE_INDEX[is_annotated], reference=references
        ),
        *extra_rows,
    ]
    tables.append(
        make_annotation_rows(
            np.flatnonzero(~IS_UNCHARACTERISED),
            HOUSEKEEPING,
            evidence="TAS",
            reference=PROTEIN_IDS[~IS_UNCHARACTERISED],
        )
    )
    return Annotations(ONTOLOGY, PROTEIN_COUNT, pd.concat(tables, ignore_index=True))


def make_synthetic_dataset(*layers):
    layers = layers or (
        make_layer("Telling", "physical", 0.6, 0),
        make_layer("Noise", "genetic", 0, 1),
    )
    proteins = pd.DataFrame(
        {"protein": PROTEIN_IDS, "symbol": "S" + PROTEIN_IDS, "description": ""}
    )
    return Dataset(
        "Made up",
        combine_layers(layers),
        proteins,
        ONTOLOGY,
        make_module_annotations(),
        layers=layers,
    )
