import pytest

from cofunction.cli import main
from cofunction.engine.data.importing import loading
from tests.runs.synthetic_data import write_synthetic_files


@pytest.fixture(scope="session")
def input_files(tmp_path_factory):
    return write_synthetic_files(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="session")
def data_options(input_files):
    return [
        argument
        for input_type, path in input_files.items()
        for argument in (f"--{input_type}", str(path))
    ]


@pytest.fixture
def example_environment(reduced_sample, tmp_path, monkeypatch):
    """An empty working directory, and the reduced sample as the default data set."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(loading, "load_sample_dataset", lambda: reduced_sample)


@pytest.fixture
def run_cli(capsys):
    """A function that runs the CLI in-process and returns its exit status and captured output."""

    def run_command(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, "".join(capsys.readouterr())

    return run_command
