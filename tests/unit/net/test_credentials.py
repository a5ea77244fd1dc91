"""No message quotes a login."""

import pytest

from nixgen.net.credentials import without_credentials


@pytest.mark.parametrize("password", ["ab/SECRET", "a[SECRET]b", "12/SECRET"])
def test_a_mirror_whose_password_is_not_escaped_is_refused_unquoted(project, password):
    mirror = {"NIXGEN_MIRROR_CONDA_FORGE": f"http://reader:{password}@127.0.0.1:9/channel"}
    errors = project.write('name = "a"').nixgen("lock", "--offline", status=2, **mirror).stderr
    assert "NIXGEN_MIRROR_CONDA_FORGE: this is not an address" in errors
    assert "SECRET" not in errors


def test_messages_lose_logins_and_conda_tokens():
    text = "see https://a:b@c@host/x@1 and (http://host:1/t/secret/channel) or ssh://git@host/y"
    assert without_credentials(text) == (
        "see https://host/x@1 and (http://host:1/channel) or ssh://git@host/y"
    )
