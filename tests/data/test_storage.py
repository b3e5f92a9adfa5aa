import json
import zipfile
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from cofunction.engine.data.dataset import build_provenance, compute_fingerprint
from cofunction.engine.data.importing.loading import DataFiles, load_dataset
from cofunction.engine.data.methods import describe_data
from cofunction.engine.data.sample import EXAMPLE_PARENT, EXAMPLE_TARGET
from cofunction.engine.data.storage import read_dataset, write_dataset
from cofunction.engine.errors import InputError
from cofunction.engine.runs.results import RESULT_MIGRATIONS
from cofunction.engine.serialisation import StoredResult, decode_table
from cofunction.engine.settings import NetworkFilter
from tests.data.files import build_gaf, build_gaf_row, get_edge_weights, import_dataset


@pytest.fixture(scope="module")
def dataset(directory):
    annotations = build_gaf(
        build_gaf_row("S1", "GO:0000002", symbol="A", synonyms="OLD"), ("NA", "GO:0000001")
    )
    return import_dataset(
        directory,
        network="A NA 0.5\nNA C 0.25\n",
        annotations=annotations,
        older_annotations=build_gaf(("A", "GO:0000001")),
        known_complexes="A C X\n",
        evidence="all",
    )


def test_dataset_round_trips(dataset, tmp_path):
    write_dataset(dataset, tmp_path)
    restored_dataset = read_dataset(tmp_path)
    assert get_edge_weights(restored_dataset) == get_edge_weights(dataset)
    assert (restored_dataset.sources, restored_dataset.report, restored_dataset.options) == (
        dataset.sources,
        dataset.report,
        {"evidence": ["all"]},
    )
    pd.testing.assert_frame_equal(restored_dataset.proteins, dataset.proteins)
    pd.testing.assert_frame_equal(restored_dataset.known_complexes, dataset.known_complexes)
    pd.testing.assert_frame_equal(restored_dataset.annotations.rows, dataset.annotations.rows)
    pd.testing.assert_frame_equal(
        restored_dataset.older_annotations.rows, dataset.older_annotations.rows
    )
    assert restored_dataset.match_names(["old"])["offered"][0] == "A"
    assert (
        restored_dataset.ontology.names[restored_dataset.ontology.resolve_term("GO:0000090")]
        == "end joining"
    )


def test_dataset_without_annotations_round_trips(directory, tmp_path):
    write_dataset(import_dataset(directory, network="A B\n"), tmp_path)
    with pytest.raises(InputError, match="no annotations"):
        read_dataset(tmp_path).require_annotations()


def test_truncated_file_is_rejected(dataset, tmp_path):
    write_dataset(dataset, tmp_path)
    for path in list(tmp_path.iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(InputError, match="damaged"):
            read_dataset(tmp_path)
        path.write_bytes(content)


def test_out_of_range_indices_are_rejected(dataset, tmp_path):
    invalid_annotations = replace(
        dataset.annotations, rows=dataset.annotations.rows.assign(protein=3)
    )
    write_dataset(replace(dataset, annotations=invalid_annotations), tmp_path)
    with pytest.raises(InputError, match="damaged"):
        read_dataset(tmp_path)


@pytest.mark.parametrize(
    ("overrides", "message_pattern"),
    [({"version": 99}, "newer version"), ({"tables": ["../x"]}, "damaged")],
)
def test_metadata_is_validated(dataset, tmp_path, overrides, message_pattern):
    write_dataset(dataset, tmp_path)
    metadata_path = tmp_path / "dataset.json"
    metadata_path.write_text(json.dumps(json.loads(metadata_path.read_text()) | overrides))
    with pytest.raises(InputError, match=message_pattern):
        read_dataset(tmp_path)


def test_sample_has_expected_content(sample):
    assert load_dataset(DataFiles()) is sample
    assert (len(sample.network), sample.network.edge_count) == (14_102, 110_746)
    assert sample.demonstration and not sample.report.warnings
    assert sample.older_annotations.release < sample.annotations.release
    splicing_symbols = sample.proteins["symbol"][
        sample.select_protein_indices(NetworkFilter(parent=EXAMPLE_TARGET))
    ]
    processing_symbols = sample.proteins["symbol"][
        sample.select_protein_indices(NetworkFilter(parent=EXAMPLE_PARENT))
    ]
    assert {"PRPF8", "SF3B1"} < set(splicing_symbols) < set(processing_symbols)
    assert sample.ontology.ids[sample.ontology.resolve_term("GO:0007242")] == "GO:0035556"


def test_format_1_migration_preserves_data_and_methods(tmp_path):
    with zipfile.ZipFile(
        Path(__file__).parents[1] / "runs/stored/0.1.0/project.cofunction"
    ) as archive:
        archive.extractall(tmp_path)
    metadata_path = tmp_path / "data/dataset.json"
    metadata = json.loads(metadata_path.read_text()) | {
        "options": {"evidence": ["all"], "sheet": "Hits"}
    }
    metadata["sources"][1]["format"] = "GAF"
    metadata_path.write_text(json.dumps(metadata))
    dataset = read_dataset(tmp_path / "data")
    stored_tables = {
        name: decode_table((tmp_path / f"data/{name}.arrow").read_bytes())
        for name in metadata["tables"]
    }
    (layer,) = dataset.layers
    assert layer.network.edge_count == dataset.network.edge_count == len(stored_tables["edges"])
    assert (
        dataset.annotations.rows["term"].tolist()
        == stored_tables["annotations"]["term"].to_pylist()
    )
    assert dataset.synonyms["name"].tolist() == stored_tables["synonyms"]["name"].to_pylist()
    # Provenance stored in format 1 has no layers and no per-file options.
    old_result = StoredResult("tune", "0.1.0", {}, metadata, {}, {})
    for record in (build_provenance(dataset), RESULT_MIGRATIONS.migrate(old_result, 2).data):
        text = " ".join(sentence.text for sentence in describe_data(record))
        assert "code ND were excluded" in text and "Every relation without NOT" in text
        assert "sheet “Hits”" in text
    write_dataset(dataset, tmp_path / "again")
    assert compute_fingerprint(read_dataset(tmp_path / "again")) == compute_fingerprint(dataset)


def test_stored_tables_are_compressed(sample, tmp_path):
    write_dataset(sample, tmp_path)
    # An uncompressed edge takes 16 bytes.
    assert (tmp_path / "edges.arrow.zst").stat().st_size < 6 * sample.network.edge_count
