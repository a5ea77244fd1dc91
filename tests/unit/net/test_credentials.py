"""No message quotes a login."""

import pytest


@pytest.mark.parametrize("password", ["ab/SECRET", "a[SECRET]b", "12/SECRET"])
def test_a_mirror_whose_password_is_not_escaped_is_refused_unquoted(project, password):
    mirror = {"NIXGEN_MIRROR_CONDA_FORGE": f"http://reader:{password}@127.0.0.1:9/channel"}
    errors = project.write('name = "a"').nixgen("lock", "--offline", status=2, **mirror).stderr
    assert "NIXGEN_MIRROR_CONDA_FORGE: this is not an address" in errors
    assert "SECRET" not in errors
