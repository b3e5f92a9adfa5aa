import pytest

from tests.data.files import ALIAS_TABLE, build_network_text, import_dataset


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    """A module-scoped temporary directory, which Hypothesis examples can share, unlike tmp_path."""
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="session")
def small_dataset(tmp_path_factory):
    """A data set of six proteins, keyed by Entrez id, with aliases."""
    return import_dataset(
        tmp_path_factory.mktemp("six"), network=build_network_text(1), aliases=ALIAS_TABLE
    )
