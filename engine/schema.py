"""Types with which a job declares its summary, its tables and its methods paragraph."""

from collections.abc import Mapping
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict

from .formatting import format_count


class Record(BaseModel):
    """Immutable base model of summaries. A field added in a later release needs a default."""

    model_config = ConfigDict(frozen=True)


class Term(Record):
    """A GO term, or a custom protein set, whose `id` is None."""

    id: str | None
    name: str

    def __str__(self) -> str:
        return f"{self.name} ({self.id})" if self.id else self.name


class Summary(Record):
    """Base summary of a result. `verdict` and `informative` are None until it is evaluated."""

    verdict: str | None = None
    informative: bool | None = None
    notes: tuple[str, ...] = ()


class SubnetworkSummary(Summary):
    """Summary of a run on the subnetwork of `parent`, or on the full network if that is None."""

    parent: Term | None = None
    proteins: int | None = None
    edges: int | None = None

    def describe_subnetwork(self, min_weight: float = 0.0) -> str:
        network_name = f"the subnetwork of {self.parent}" if self.parent else "the whole network"
        counts = {"protein": self.proteins, "edge": self.edges}
        details = [format_count(count, noun) for noun, count in counts.items() if count is not None]
        details += [f"minimum weight {min_weight:g}"] if min_weight else []
        return f"{network_name} [{', '.join(details)}]" if details else network_name


class ColumnSchema(NamedTuple):
    heading: str
    definition: str


def define_columns(**columns: tuple[str, str]) -> dict[str, ColumnSchema]:
    """Return the schemas of `columns`, each given as (heading, definition)."""
    return {name: ColumnSchema(*column) for name, column in columns.items()}


class TableSchema(NamedTuple):
    """All possible columns of a table. A partial result may lack some."""

    title: str
    columns: Mapping[str, ColumnSchema]


class Citation(NamedTuple):
    """A publication. `label` is its in-text citation, such as "Jiang et al. 2011"."""

    label: str
    reference: str

    def __str__(self) -> str:
        return self.label


class Sentence(NamedTuple):
    """A sentence of the methods paragraph, with its citations."""

    text: str
    citations: tuple[Citation, ...] = ()


PROTEIN_COLUMNS = {
    "protein": ColumnSchema("Id", "The protein's identifier in the network file."),
    "symbol": ColumnSchema("Protein", "The gene symbol, or the identifier if there is none."),
}
TERM_COLUMNS = {
    "term": ColumnSchema("GO id", "The Gene Ontology term's identifier."),
    "name": ColumnSchema("Name", "The name of the GO term."),
    "aspect": ColumnSchema("Aspect", "The branch of GO: process, function or component."),
}
BENJAMINI_HOCHBERG = Citation(
    "Benjamini and Hochberg 1995",
    "Benjamini Y, Hochberg Y (1995) Controlling the false discovery rate: a practical and "
    "powerful approach to multiple testing. Journal of the Royal Statistical Society B "
    "57:289–300. doi:10.1111/j.2517-6161.1995.tb02031.x",
)
