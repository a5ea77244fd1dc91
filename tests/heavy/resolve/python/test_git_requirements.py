"""A requirement that names a git repository."""


def test_a_git_requirement_has_its_submodules_and_stays_put_until_updated(
    packages, podman, server, tmp_path
):
    assert (
        podman.run(
            packages.image, "python", "-c", "from from_git.inner.value import *; print(VALUE)"
        )
        == "from a submodule"
    )
    _, moved = server.commit("outer", {"sub/from_git/new.py": ""})
    later = packages.copy_to(tmp_path).edit('"helper", ', '"idna", ')
    assert "from-git" not in later.nixgen("lock").stdout
    assert (
        later.lock["python"]["packages"]["native"] == packages.lock["python"]["packages"]["native"]
    )
    assert moved[:12] in later.nixgen("lock", "--update", "from-git").stdout
