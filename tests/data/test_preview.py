import copy

import pytest

from cofunction.engine.data.importing.inspection import preview_files
from cofunction.engine.data.importing.options import AmbiguityError, DataFile, strip_cli_hints
from cofunction.engine.data.sample import SAMPLE_FILES
from tests.data.files import (
    ALIAS_TABLE,
    build_gaf,
    build_network_text,
    get_edge_weights,
    import_dataset,
    write_file,
)


def preview_content(directory, content, role=None, base=None, **options):
    file = DataFile(path=write_file(directory, "table.txt", content), **options)
    return preview_files([(role, file)], base)[0]


def get_column_roles(preview):
    return [column.role for column in preview.schema.columns]


def test_sample_file_roles_are_inferred():
    file_previews = preview_files([(None, file) for *_, file in SAMPLE_FILES.list_files()])
    assert [preview.role for preview in file_previews] == [
        role for role, *_ in SAMPLE_FILES.list_files()
    ]
    assert not any(preview.schema.error for preview in file_previews)


@pytest.mark.parametrize(
    ("content", "role", "expected"),
    [
        ("IP,Gene name,Score\nAA,BB,.5\nAA,CC,.7\n", "network", ["first", "second", "score"]),
        ("From,To\nP12345,AA\nP22345,BB\nP32345,CC\n", "aliases", ["gene", "symbol"]),
        ("Gene,Rep 1,Rep 2\nAA,5,7\nBB,7,9\n", "list", ["gene", "value", "value"]),
        (
            "protein1 protein2 experimental combined_score\n4932.YAL001C 4932.YBR123C 900 950\n",
            "network",
            ["first", "second", "channel", "score"],
        ),
        (ALIAS_TABLE, "aliases", ["gene", "symbol", "name", "name", "synonyms"]),
        ("ATM\tGO:0000001\nRAD51\tGO:0000001\n", "annotations", ["gene", "term"]),
        (
            "complex,n,gene\nC1,5,ATM\nC1,6,RAD51\n",
            "known_complexes",
            ["complex", "ignored", "members"],
        ),
    ],
)
def test_file_and_column_roles_are_inferred(directory, content, role, expected):
    preview = preview_content(directory, content)
    assert (preview.role, get_column_roles(preview)) == (role, expected)
    assert preview.schema.is_pull_down == content.startswith("IP")


def test_role_change_updates_preview_and_import(directory):
    content = "a,b,other,score\nA,B,X,0.5\nB,C,Y,0.25\n"
    build_edit = preview_content(directory, content).schema.build_edit
    change = build_edit(2, "second")
    assert get_column_roles(preview_content(directory, content, **change)) == [
        "first",
        "ignored",
        "second",
        "score",
    ]
    assert get_edge_weights(import_dataset(directory, network=content, **change)) == {
        ("A", "X"): 0.5,
        ("B", "Y"): 0.25,
    }
    assert get_column_roles(preview_content(directory, content, **build_edit(0, "second")))[:2] == [
        "second",
        "first",
    ]
    assert {
        *get_edge_weights(
            import_dataset(directory, network=content, **build_edit(3, "ignored"))
        ).values()
    } == {1}


@pytest.mark.parametrize(
    "content",
    [
        "a,b,c,score\nA,B,X,0.5\nB,C,Y,0.25\n",
        ALIAS_TABLE,
        "complex,n,gene\nC1,5,ATM\nC1,6,RAD51\n",
        "gene,x,go\nATM,5,GO:0000001\n",
    ],
)
def test_every_offered_role_change_is_applied(directory, content):
    initial_preview = preview_content(directory, content)
    for index in (0, 1):
        for role in initial_preview.schema.choices:
            change = initial_preview.schema.build_edit(index, role)
            updated_preview = preview_content(directory, content, initial_preview.role, **change)
            assert get_column_roles(updated_preview)[index] == role


def test_overlap_with_network_selects_gene_column(directory):
    files = {
        "net.txt": build_network_text(0),
        "go.txt": "Xa1\tATM\tGO:0000001\nXb2\tRAD51\tGO:0000002\n",
    }
    files = [(None, DataFile(path=write_file(directory, *file))) for file in files.items()]
    assert preview_files(files[1:])[0].schema.error.option == "columns"
    assert get_column_roles(preview_files(files)[1]) == ["ignored", "gene", "term"]


def test_standard_format_columns_are_read_only(directory):
    preview = preview_content(directory, build_gaf(("A", "GO:0000001")))
    assert get_column_roles(preview)[1:5] == ["gene", "symbol", "qualifier", "term"]
    assert not preview.schema.choices
    assert {"evidence", "taxon"} < set(preview.options)


def test_preview_error_uses_label_instead_of_cli_flag(directory):
    preview = preview_content(directory, "A B\nB C\n", score_cutoff=0.5)
    assert strip_cli_hints(str(preview.schema.error)).startswith("“Score cut-off” needs scores")
    assert "no data" in str(preview_content(directory, "").schema.error)


def test_ambiguity_error_survives_deep_copy(directory):
    with pytest.raises(AmbiguityError) as exc_info:
        import_dataset(directory, network="A B 2\nB C 8\n")
    assert vars(copy.deepcopy(exc_info.value)) == vars(exc_info.value)
