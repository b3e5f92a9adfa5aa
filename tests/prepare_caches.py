"""Population of the disk caches that all test processes and their subprocesses then read.

Imports are inside the functions, so that pytest's controlling process does not load the engine.
"""

import compileall
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

SOURCE_DIRECTORIES = ["cofunction", "dashboard", "engine"]


def prepare_caches():
    """Run both preparations in parallel. They share no kernel, and take about equally long."""
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        for future in [pool.submit(prepare_prediction), pool.submit(prepare_complexes)]:
            future.result()


def prepare_prediction():
    """Import the sample, compile the sampler's kernels and fit the classifier's coefficients."""
    import cofunction
    from tests.reduced_sample import load_reduced_sample

    cofunction.predict(load_reduced_sample(), "tRNA modification", folds=2, max_sweeps=100)


def prepare_complexes():
    """Compile the bytecode and the kernels for complexes, hit lists and layouts; index fonts."""
    # Python writes no bytecode on import if PYTHONDONTWRITEBYTECODE is set, as in many containers.
    for name in SOURCE_DIRECTORIES:
        compileall.compile_dir(Path(__file__).parents[1] / name, quiet=1)

    import networkx as nx

    import cofunction

    graph = nx.relabel_nodes(nx.ring_of_cliques(8, 6), "P{}".format)
    dataset = cofunction.load(graph)
    result = cofunction.find_complexes(
        dataset, methods=["recommended", "byy-bmf", "mcl"], restarts=1
    )
    cofunction.hits(dataset, list(graph)[:6])
    with TemporaryDirectory() as directory:
        cofunction.save(result, directory, data=dataset, figures="svg")
