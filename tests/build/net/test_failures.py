"""Each way in which a server can fail gets its own way out, from every client that nixgen uses."""

import sys
from pathlib import Path

import pytest

from nixgen.errors import InputError, NixgenError
from nixgen.manifest.python.requirements import Requirements
from nixgen.net.credentials import Logins
from nixgen.net.download import download
from nixgen.resolve.conda.solver import Conda
from nixgen.resolve.python.indexes import Indexes
from nixgen.resolve.python.uv import Request, Uv
from nixgen.resolve.sources.remote import Sources
from nixgen.stack.platforms import DEFAULT_PLATFORM
from support.faults import WAYS_OUT, with_each_refusal
from support.servers import FileServer


def ask_index(url, requirement="wanted", offline=False):
    indexes = Indexes(Requirements(default_index=f"{url}/simple"), Logins())
    settings = {"platform": DEFAULT_PLATFORM, "exclude_newer": None, "offline": offline}
    uv = Uv(python=Path(sys.executable), indexes=indexes, **settings)
    uv.resolve(Request(requirements=[requirement]))


def ask_channel(url, offline=False):
    Conda(None, offline, Logins(mirrors={"conda-forge": f"{url}/"})).solve({"wanted": ()})


CLIENTS = {
    "download": lambda url: download(f"{url}/file"),
    "index": ask_index,
    "wheel": lambda url: ask_index(url, f"wanted @ {url}/wanted-1-py3-none-any.whl"),
    "channel": ask_channel,
    "git": lambda url: Sources(None, False, Logins()).pin_git(f"{url}/a.git", "v1", ("git",)),
}


def failure(client, *arguments, **options):
    with pytest.raises((InputError, NixgenError)) as raised:
        client(*arguments, **options)
    return raised.value.problems[0] if isinstance(raised.value, InputError) else raised.value


@pytest.mark.parametrize("client", CLIENTS)
def test_a_server_that_is_down_and_one_that_wants_a_login_are_told_apart(client, monkeypatch):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setattr("nixgen.net.transfer._ATTEMPTS", 1)

    def attempt(fault, url):
        found = failure(CLIENTS[client], url)
        assert url in found.cause
        assert {word for word in WAYS_OUT.values() if word in found.way_out} == {WAYS_OUT[fault]}

    with_each_refusal(attempt)


def test_what_the_cache_lacks_is_blamed_on_offline(server):
    assert "--offline" in failure(ask_index, server.url, offline=True).way_out
    assert "--offline" in failure(ask_channel, server.url, offline=True).way_out


def test_a_rev_is_doubted_only_if_the_repository_answers(server):
    server.commit("a", {"file": ""})
    assert "`rev`" in failure(CLIENTS["git"], server.url).way_out


def test_a_channel_takes_the_login_that_its_error_asks_for(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login a password b\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with FileServer(tmp_path / "served", "a:b") as channel:
        channel.add("noarch/repodata.json", "{}")
        assert "has no package wanted" in failure(ask_channel, channel.url).cause
