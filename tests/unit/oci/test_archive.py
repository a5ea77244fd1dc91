"""The name under which containerd holds an archive's image."""

import pytest

from nixgen.oci.archive import full_name


@pytest.mark.parametrize(
    ("name", "full"),
    [
        ("llama-3.1:v1", "docker.io/library/llama-3.1:v1"),
        ("team/trainer:v1", "docker.io/team/trainer:v1"),
        ("docker.io/trainer:v1", "docker.io/library/trainer:v1"),
        ("localhost/trainer:v1", "localhost/trainer:v1"),
        ("registry:5000/trainer:v1", "registry:5000/trainer:v1"),
    ],
)
def test_a_name_is_completed_as_docker_does(name, full):
    assert full_name(name) == full
