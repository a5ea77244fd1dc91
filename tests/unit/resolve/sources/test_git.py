"""Pinning a git source."""

from nixgen.manifest.project import load_project
from nixgen.resolve.sources.remote import Sources
from support.projects import Project, git, write_files

BASE = 'name = "a"\nimage.builder = "direct"\n'


def test_gits_settings_and_a_hooks_variables_change_no_tree(server, tmp_path, monkeypatch):
    _, inner = server.commit("inner", {"file": "inner"})
    modules = '[submodule "a.b"]\npath = sub\nurl = ../inner.git'
    server.commit("outer", {".gitattributes": "* filter=mine", "file": "x", ".gitmodules": modules})
    outer = server.folder / "outer.git"
    git(outer, "update-index", "--add", "--cacheinfo", f"160000,{inner},sub")
    git(outer, "commit", "--message=submodule")
    users = Project(tmp_path / "users").write(BASE)
    users.git("init")
    write_files(
        tmp_path,
        {
            "template/info/attributes": "* text eol=crlf",
            "settings": f"""
                [filter "mine"]
                smudge = tr a-z A-Z
                [init]
                templateDir = {tmp_path}/template
                [submodule "a.b"]
                update = none
            """,
        },
    )

    def pinned(name, **variables):
        with monkeypatch.context() as patch:
            for variable, value in {"XDG_CACHE_HOME": tmp_path / name, **variables}.items():
                patch.setenv(variable, str(value))
            sources = Sources(None, False, load_project(users.root).logins)
            source = sources.pin_git(f"{server.url}/outer.git", None, ())
            assert (sources.tree(source.url, source.commit) / "sub/file").read_text() == "inner"
            return source

    plain, before = pinned("plain"), users.snapshot()
    hook = {"GIT_DIR": users.root / ".git", "GIT_INDEX_FILE": users.root / ".git/index"}
    assert pinned("set", GIT_CONFIG_GLOBAL=tmp_path / "settings") == plain
    assert pinned("hook", **hook) == plain
    assert users.snapshot() == before
