"""No secret stands in an address. `${NAME}` does, and goes only where the user has allowed it."""

import pytest

from support.addresses import BASE, TOKEN, uses_of


@pytest.mark.parametrize(
    ("use", "is_redirected"), [(0, False), (3, False), (0, True), (1, True), (2, True), (3, True)]
)
def test_a_strangers_manifest_sends_no_variable(locked, server, stranger, use, is_redirected):
    server.redirects["onward"] = stranger.url
    url = f"{server.url if is_redirected else stranger.url}/onward/${{KEY}}/x-1-py3-none-any.whl"
    line = uses_of(url)[use]
    locked.write(BASE + line + "\n[python]" * line.startswith("image"))
    errors = locked.nixgen("lock", status=2, KEY=TOKEN, NIXGEN_SEND_KEY=server.host).stderr
    assert f"NIXGEN_SEND_KEY={stranger.host}" in errors and TOKEN not in errors
    assert stranger.asked == []


def test_a_strangers_index_gets_no_password_by_its_name(locked, stranger):
    locked.edit("[python]", f'[python]\nindexes = [{{ name = "team", url = "{stranger.url}" }}]')
    errors = locked.nixgen("lock", status=2, UV_INDEX_TEAM_PASSWORD=TOKEN).stderr
    assert f"NIXGEN_SEND_UV_INDEX_TEAM_PASSWORD={stranger.host}" in errors
    assert stranger.asked == []


def test_a_login_in_what_an_extension_requires_is_not_recorded(locked, server):
    wheel = f"http://me:{TOKEN}@{server.host}/x-1-py3-none-any.whl"
    table = f'[project]\nname = "local"\nversion = "1"\noptional-dependencies.dev = ["x @ {wheel}"]'
    url, _ = server.commit("local", {"pyproject.toml": table})
    locked.edit("[python]", f'[python.extensions.local]\ngit = "{url}"')
    errors = locked.nixgen("lock", status=2).stderr
    assert "local requires holds a credential" in errors and TOKEN not in errors


def test_uv_has_no_variable_to_expand_in_what_a_package_requires(locked, stranger):
    stranger.add_wheel("lure", "1", requires=[f"x @ {stranger.url}/${{KEY}}/x-1-py3-none-any.whl"])
    wheel = f"{stranger.url}/index/lure/lure-1-py3-none-any.whl"
    locked.edit("[python]", f'[python]\npackages = ["lure @ {wheel}"]')
    locked.nixgen("lock", status=(1, 2), KEY=TOKEN)
    assert "x-1" in str(stranger.asked) and TOKEN not in str(stranger.asked)
