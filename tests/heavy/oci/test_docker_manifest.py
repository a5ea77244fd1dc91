"""`push --format docker`, which lets enroot import from a registry that gives out no tokens."""

import http.client
import json

from support.containers import output_of
from support.registries import registry


def status_of_enroots_first_request(host, tag):
    """It has no Accept header, and enroot stops at any error but 401."""
    connection = http.client.HTTPConnection(host)
    connection.request("HEAD", f"/v2/minimal/manifests/{tag}")
    return connection.getresponse().status


def test_it_has_the_same_layers_and_is_found_without_an_accept_header(minimal, tmp_path):
    with registry(tmp_path / "registry") as host:
        minimal.nixgen("push", f"{host}/minimal:oci")
        name = minimal.nixgen("push", "--format", "docker", f"{host}/minimal:docker").stdout.strip()
        statuses = [status_of_enroots_first_request(host, tag) for tag in ("oci", "docker")]
        raw = output_of("skopeo", "inspect", "--raw", "--tls-verify=false", f"docker://{name}")
    assert statuses == [404, 200]

    def digests(manifest):
        return [part["digest"] for part in (manifest["config"], *manifest["layers"])]

    assert digests(json.loads(raw)) == digests(minimal.image.manifest)


def test_zstd_layers_are_refused(minimal, tmp_path):
    project = minimal.copy_to(tmp_path).write('name = "minimal"\nimage.compression = "zstd"')
    project.nixgen("lock")
    refused = project.nixgen("push", "--format", "docker", "127.0.0.1:9/minimal", status=2)
    assert "cannot describe zstd layers" in refused.stderr
