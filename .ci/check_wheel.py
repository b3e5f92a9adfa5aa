"""Smoke test of an installed wheel, run outside the source checkout."""

import json
import re
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path
from urllib.request import Request, urlopen

EXECUTABLE = str(Path(sys.executable).with_name("cofunction"))
EXAMPLE_ARGUMENTS = ["--parent", "GO:0006396"]

top_level_packages = distribution("cofunction").read_text("top_level.txt")
assert top_level_packages.split() == ["cofunction"], top_level_packages

predict_arguments = [
    "predict",
    *EXAMPLE_ARGUMENTS,
    "--target",
    "GO:0008380",
    "--figures",
    "pdf",
    "--report",
]
subprocess.run([EXECUTABLE, *predict_arguments, "--out", "function"], check=True)
summary = json.loads(Path("function/summary.json").read_text("utf-8"))
assert summary["informative"] and summary["auc"] > 0.9, summary
assert "RNA splicing" in Path("function/report.html").read_text("utf-8")

subprocess.run([EXECUTABLE, "complexes", *EXAMPLE_ARGUMENTS, "--out", "complexes"], check=True)
assert len(Path("complexes/complexes.tsv").read_text("utf-8").splitlines()) > 100

dashboard_command = [EXECUTABLE, "--no-browser", "--port", "0", "--workspace", "workspace"]
with subprocess.Popen(dashboard_command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = re.search(r"http://\S+", server.stdout.readline())[0]
        assert b"assets/network.js" in urlopen(url).read()
        payload = {"query_string": "", "include_deferred": True}
        headers = {"Content-Type": "application/json"}
        frame_request = Request(f"{url}frame", json.dumps(payload).encode(), headers)
        assert b"RNA splicing" in urlopen(frame_request).read()
    finally:
        server.terminate()
print("The wheel passed the smoke test.")
