import mimetypes

import pytest

import cofunction
from cofunction.dashboard.server import create_app
from tests.runs.synthetic_data import write_synthetic_files


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, 200),
        ({"Host": "127.0.0.1:8050", "Origin": "http://127.0.0.1:8050"}, 200),
        ({"Host": "other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_foreign_host_or_origin_is_rejected(client, headers, expected_status):
    assert client.get("/_dash-dependencies", headers=headers).status_code == expected_status


def test_csp_forbids_external_sources_and_inline_scripts(client):
    policy = client.get("/").headers["Content-Security-Policy"]
    script_directive = next(
        directive for directive in policy.split("; ") if directive.startswith("script-src")
    )
    assert "default-src 'self'" in policy
    assert "unsafe" not in script_directive
    assert "http" not in policy


def test_dataset_id_rejects_path_traversal(client, services, tmp_path):
    # The path resolves to an existing data set, so only id format validation can reject it.
    dataset_id = services.workspace.add_dataset(cofunction.load(**write_synthetic_files(tmp_path)))

    def request_frame(requested_id):
        return client.post("/frame", json={"query_string": f"?page=runs&data={requested_id}"}).json

    assert request_frame(dataset_id)["notice"] == ""
    assert "not in this workspace" in request_frame(f"../datasets/{dataset_id}")["notice"]


def test_script_mime_type_ignores_windows_registry(services):
    mimetypes.add_type("text/plain", ".js")
    client = create_app(services).server.test_client()
    with client.get("/assets/upload.js") as response:
        assert response.mimetype == "text/javascript"
