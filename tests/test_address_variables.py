"""No secret stands in an address. `${NAME}` does, and goes only where the user has allowed it."""

import secrets
import subprocess

import pytest

from nixgen.errors import InputError
from nixgen.manifest.project import load_project
from nixgen.values import variables
from support.nixes import NIX_2_8
from support.servers import FileServer

BASE = 'name = "a"\nimage.builder = "direct"\nimage.devel = false\n'
TOKEN = "Tok5f0c9e7a41d3b268"
PASSWORD = f"p@ss/{TOKEN}"


@pytest.fixture(scope="module")
def original(module_project):
    module_project.write(f"{BASE}[python]\n").nixgen("lock")
    return module_project


@pytest.fixture
def locked(original, tmp_path):
    return original.copy_to(tmp_path / "project")


@pytest.fixture
def stranger(tmp_path):
    with FileServer(tmp_path / "stranger") as running:
        yield running


def uses_of(url):
    return [
        f'image.files."/f".url = "{url}"',
        f'image.files."/f".git = "{url}"',
        f'python.indexes = ["{url}"]',
        f'python.packages = ["x @ {url}"]',
        f'python.overrides = ["x @ git+{url}"]',
    ]


def problem_with(project, line):
    with pytest.raises(InputError) as raised:
        load_project(project.write(f"{BASE}{line}").root)
    (problem,) = raised.value.problems
    assert str(problem.place) == "nixgen.toml:4"
    return f"{problem.cause} {problem.way_out}"


@pytest.mark.parametrize(
    "rest",
    [
        f"example.org/w.bin?token={TOKEN}",
        f"example.org/w.bin?X-Amz-Date=1&X-Amz-Signature={TOKEN}",
        f"example.org/w.bin?sv=2026&sig={TOKEN}",
        f"example.org/w.bin?private_token=${{A}}{TOKEN}",
        f"example.org/w.bin?code={TOKEN}{TOKEN}",
        f"example.org/t/{TOKEN}/channel",
        f"example.org/glpat-{TOKEN}{TOKEN}/w.bin",
        f"${{USER}}:{TOKEN}@example.org/w.bin",
        f"{TOKEN}:x-oauth-basic@example.org/w.bin",
    ],
)
def test_a_secret_in_an_address_is_refused_unquoted(project, rest):
    for line in (*uses_of(f"https://{rest}"), f'mirrors.conda-forge = "https://{rest}"'):
        message = problem_with(project, line)
        assert "credential" in message and "${NAME}" in message and TOKEN not in message
    assert TOKEN not in problem_with(project, f'nix.nixpkgs = "git+https://{rest}"')


@pytest.mark.parametrize(
    "rest",
    [
        "example.org/pool/main/t/tar/tar.gz",
        "example.org/tokenizer.json?download=true&key=models/a.bin&author=me",
        "me:${A}@example.org/t/${B}/w.bin?token=${C}",
    ],
)
def test_other_addresses_pass(project, rest):
    for line in uses_of(f"https://{rest}"):
        load_project(project.write(f"{BASE}{line}").root)


@pytest.mark.parametrize(
    "rest",
    [
        "${A}/f",
        "example.org${A}/f",
        "a.example.org\\\\@example.org/${A}/f",
        "example.org/${${A}}/f",
    ],
)
def test_a_variable_cannot_choose_the_host(project, rest):
    for line in uses_of(f"https://{rest}"):
        assert "${NAME}" in problem_with(project, line)


@pytest.mark.parametrize(
    ("bound", "start", "is_sent"),
    [
        ("other.example.org, Example.org", "https://example.org", True),
        ("example.org", "ssh://git@example.org", True),
        ("example.org:80", "http://example.org", True),
        ("example.org", "http://example.org", False),
        ("example.org", "http://example.org:443", False),
        ("example.org", "https://example.org:8443", False),
        ("example.org", "https://example.org@sub.example.org", False),
    ],
)
def test_a_binding_is_for_one_host_and_port(monkeypatch, bound, start, is_sent):
    monkeypatch.setenv("KEY", "a#b@${HOME}")
    monkeypatch.setenv("NIXGEN_SEND_KEY", bound)
    if is_sent:
        assert variables.expanded(f"{start}/${{KEY}}") == f"{start}/a%23b%40%24%7BHOME%7D"
    else:
        with pytest.raises(variables.VariableError, match="which you have not allowed"):
            variables.expanded(f"{start}/${{KEY}}")


@pytest.mark.heavy
def test_each_kind_of_source_takes_variables_and_no_value_is_kept(locked, tmp_path):
    with FileServer(tmp_path / "served", f"reader:{PASSWORD}") as private:
        mark = secrets.token_hex(8)
        private.add_wheel("indexed", "1.0", files={"indexed.py": f"print('{mark}')"}, index=TOKEN)
        for name in ("direct", "tabled"):
            private.add_wheel(name, "1.0", files={f"{name}.py": f"'{mark}'"}, index=TOKEN)
        private.add(f"{TOKEN}/data", mark)
        table = f'[project]\nname = "cloned"\nversion = "1"\ndescription = "{mark}"'
        private.commit(f"{TOKEN}/code", {"pyproject.toml": table, "cloned.py": ""})
        top = f"http://reader:${{PASSWORD}}@{private.host}/${{KEY}}"
        manifest = f"""{BASE}
            mirrors.site = "{top}"
            image.files."/data".url = "{top}/data?token=${{KEY}}"
            image.files."/mirrored".url = "mirror://site/indexed/index.html"
            image.files."/code".git = "{top}/code.git"
            [python]
            indexes = [{{ url = "{top}", packages = ["indexed"] }}]
            packages = [
              "indexed",
              "direct @ {top}/direct/direct-1.0-py3-none-any.whl?sig=${{KEY}}",
              "cloned @ git+{top}/code.git@main",
            ]
            [python.extensions.local]
            path = "local"
            dependencies = ["tabled @ {top}/tabled/tabled-1.0-py3-none-any.whl"]
        """
        locked.write(manifest, {"local/pyproject.toml": table.replace("cloned", "local")})
        locked.write(files={"local/local.py": ""})
        user = {"KEY": TOKEN, "PASSWORD": PASSWORD}
        user |= {f"NIXGEN_SEND_{name}": private.host for name in user}
        runs = [locked.nixgen("lock", **user)]
        wheel = locked.lock["python"]["packages"]["indexed"]["wheel"]["url"]
        assert wheel == f"{private.url}/${{KEY}}/indexed/indexed-1.0-py3-none-any.whl"

        runs.append(locked.nixgen("build", XDG_CACHE_HOME=tmp_path / "cache", **user))
        assert {"/data", "/mirrored", "/code/cloned.py"} <= set(locked.image.files)
        runs.append(locked.nixgen("sbom"))
        paths = NIX_2_8.run("path-info", "-r", "--derivation", ".", cwd=locked.root).stdout.split()
        found = subprocess.run(["grep", "-rlF", TOKEN, locked.root, *paths], capture_output=True)
        assert found.stdout == b""

        # uv and git each echo the address that failed.
        locked.edit("code.git", "gone.git").edit("direct/", "gone/")
        runs.append(locked.nixgen("lock", status=(1, 2), **user))
        runs.append(locked.edit("gone/", "direct/").nixgen("lock", status=2, **user))
    assert "${KEY}/gone/" in runs[-2].stderr and "${KEY}/gone.git" in runs[-1].stderr
    assert [run for run in runs if TOKEN in run.stdout + run.stderr] == []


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
    locked.write(files={"local/pyproject.toml": table})
    locked.edit("[python]", '[python.extensions.local]\npath = "local"')
    errors = locked.nixgen("lock", status=2).stderr
    assert "local requires holds a credential" in errors and TOKEN not in errors


def test_uv_has_no_variable_to_expand_in_what_a_package_requires(locked, stranger):
    stranger.add_wheel("lure", "1", requires=[f"x @ {stranger.url}/${{KEY}}/x-1-py3-none-any.whl"])
    wheel = f"{stranger.url}/index/lure/lure-1-py3-none-any.whl"
    locked.edit("[python]", f'[python]\npackages = ["lure @ {wheel}"]')
    locked.nixgen("lock", status=(1, 2), KEY=TOKEN)
    assert "x-1" in str(stranger.asked) and TOKEN not in str(stranger.asked)
