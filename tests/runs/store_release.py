"""Generate this release's workspace and project file for the backward-compatibility tests.

Run `python -m tests.runs.store_release` once per release, and commit the new directory.
"""

import shutil
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import cofunction
from cofunction.engine.runs.jobs import JOBS
from cofunction.engine.runs.project import export_project
from cofunction.engine.runs.runner import Runner
from cofunction.engine.runs.workspace import Workspace
from tests.runs.mock_jobs import wait_for_task
from tests.runs.synthetic_data import (
    MODULE_COUNT,
    PARENT,
    TERMS,
    get_module_proteins,
    write_synthetic_files,
)

RELEASES_DIRECTORY = Path(__file__).parent / "stored"
SETTINGS_BY_KIND = {
    "predict": {"target": TERMS[0], "parent": PARENT},
    "complexes": {"methods": ("recommended", "byy-bmf", "mcl")},
    "tune": {"target": TERMS[0], "parent": PARENT},
    "releases": {"target": TERMS[0], "parent": PARENT},
    "inflation": {},
    "predict-all": {},
    "protein": {"protein": get_module_proteins(0)[-1]},
    "hits": {"text": "\n".join(get_module_proteins(0)[:10])},
}


def store_release(directory: Path) -> None:
    directory.mkdir(parents=True)
    with TemporaryDirectory() as temp_directory:
        files = write_synthetic_files(Path(temp_directory))
        known_complexes = {
            f"Complex {index}": get_module_proteins(index) for index in range(MODULE_COUNT)
        }
        dataset = cofunction.load(**files, known_complexes=known_complexes, name="Made-up organism")
        workspace = Workspace(Path(temp_directory) / "workspace")
        dataset_id = workspace.add_dataset(dataset)
        with closing(Runner(workspace, worker_count=1)) as runner:
            for kind, settings in SETTINGS_BY_KIND.items():
                run_id = runner.submit(
                    dataset_id, kind, JOBS[kind].settings.validate_values(**settings)
                )
                progress = wait_for_task(runner, run_id)
                assert progress.status == "finished", progress
        export_project(workspace, dataset_id, directory / "project.cofunction")
        shutil.make_archive(str(directory / "workspace"), "zip", workspace.root)


if __name__ == "__main__":
    store_release(RELEASES_DIRECTORY / version("cofunction"))
