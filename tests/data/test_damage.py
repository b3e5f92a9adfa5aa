"""Tests that truncated or wrongly encoded files are rejected, not partially imported."""

import pytest

from cofunction.engine.data.importing import decoding
from cofunction.engine.data.importing.inspection import inspect_file
from cofunction.engine.data.importing.options import ImportOptions
from cofunction.engine.errors import InputError
from tests.data.files import build_gaf, format_rows, import_dataset, write_file
from tests.data.test_database_networks import BIOGRID_HEADER, build_biogrid_row, build_mitab_row

COMPLETE_FILES = {
    "GAF": build_gaf(*((gene, "GO:0000001") for gene in "ABC")),
    "STRING": "protein1 protein2 combined_score\n"
    + format_rows([("4932.A", f"4932.{n}", 470) for n in "BCD"], " "),
    "aliases": "#string_protein_id\talias\tsource\n"
    + format_rows((f"4932.{n}", n * 2, "SGD_NAME") for n in "ABC"),
    "BioGRID": format_rows(
        [BIOGRID_HEADER, *(build_biogrid_row("A", partner) for partner in "BCD")]
    ),
    "MITAB": format_rows(build_mitab_row("uniprotkb:P1", f"uniprotkb:P{n}") for n in (2, 3, 4)),
}


@pytest.mark.parametrize("content", COMPLETE_FILES.values(), ids=COMPLETE_FILES)
def test_truncated_last_row_is_rejected(directory, content):
    last_row_offset = content.rindex("\n", 0, -1) + 1
    for end in [*range(last_row_offset + 1, len(content) - 1, 7), len(content) - 2]:
        with pytest.raises(InputError, match="cut off"):
            inspect_file(write_file(directory, "cut.txt", content[:end]), ImportOptions())
    complete_result, unterminated_result = (
        inspect_file(write_file(directory, "whole.txt", variant), ImportOptions())
        for variant in (content, content[:-1])
    )
    assert (unterminated_result.counts, unterminated_result.report.warnings) == (
        complete_result.counts,
        [],
    )


def test_non_ascii_byte_after_encoding_sample_is_decoded_or_reported(directory, monkeypatch):
    content = (format_rows([("A", "B")] * 40_000) + "A\tMüller\nA\tMöller\n").encode("cp1252")
    monkeypatch.setattr(decoding, "_ENCODING_SAMPLE_BYTES", 1000)
    for encoded_content in (content, content.decode("cp1252").encode()):
        proteins = import_dataset(directory, network=encoded_content).network.proteins
        assert list(proteins) == ["A", "B", "Möller", "Müller"]
    with pytest.raises(InputError, match=r"byte 0xFC after “A\sM”.*UTF-8"):
        import_dataset(directory, network="A\tGαs\n".encode() + content)


@pytest.mark.parametrize("row_count", [5, 60])
def test_last_row_without_line_end_warns_only_if_it_ends_in_free_text(directory, row_count):
    def get_warnings(content):
        return inspect_file(
            write_file(directory, "end.txt", content), ImportOptions()
        ).report.warnings

    header = "#string_protein_id\tpreferred_name\tprotein_size\tannotation\n"
    rows = format_rows((f"4932.P{n}", f"G{n}", 9, "Unknown") for n in range(row_count))
    assert "may be cut off" in get_warnings(f"{header}{rows}4932.Q\tQ\t9\tA subunit of th")[0]
    links = format_rows((f"4932.A{n}", "4932.B", f"0.{400 + n}") for n in range(row_count))
    assert get_warnings(f"protein1\tprotein2\tcombined_score\n{links.rstrip()}") == []
