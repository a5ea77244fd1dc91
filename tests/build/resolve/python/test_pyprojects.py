"""Locking with the settings in a pyproject.toml."""

from support.nixes import RELEASES
from support.pyprojects import APP, AS_PROJECT, START, loaded


def test_limits_are_honoured_and_any_change_that_counts_is_stale(project, server):
    for version in "123":
        server.add_wheel("forced", version)
        server.add_wheel("held", version)
    index = server.add_wheel("common", "1", requires=["forced==1", "held", "unwanted"])
    settings = """
        [tool.uv]
        override-dependencies = ["forced==2"]
        constraint-dependencies = ["held<3"]
        exclude-dependencies = ["unwanted", "pip"]
    """
    loaded(project, AS_PROJECT + f'indexes = ["{index}"]', settings)
    project.nixgen("lock")
    assert project.versions == {"common": "1", "forced": "2", "held": "2"}

    text = (project.root / "pyproject.toml").read_text()
    harmless = {"pyproject.toml": f'{text}link-mode = "copy"', "uv.toml": "offline = true"}
    project.write(files=harmless).nixgen("lock", "--check")
    for nix in RELEASES.values():
        nix.run("eval", ".#default.name", cwd=project.root)
    for name, changed, status in [
        ("pyproject.toml", text.replace("held<3", "held<2"), 1),
        ("uv.toml", "no-build = true", 1),
        ("uv.lock", "", 2),
        (".python-version", "3.11", 1),
    ]:
        project.write(files={name: changed}).nixgen("lock", "--check", status=status)
        assert f"stale: {name} changed" in project.nix_build(check=False).stderr
        (project.root / name).unlink()
        project.write(files=harmless)

    project.edit("[project]", '[project]\nrequires-python = ">=3.12.98"', "pyproject.toml")
    assert "pyproject.toml:2: project.requires-python" in project.nixgen("lock", status=2).stderr


def test_a_fetched_extension_gets_no_namesake_of_its_workspaces_member(project, server):
    backend = '[build-system]\nrequires = ["flit-core"]\nbuild-backend = "flit_core.buildapi"\n'
    settings = 'description = ""\nrequires-python = "<3.9"\n[tool.uv.sources]\ncommon.path = "c"\n'
    url, _ = server.commit("app", {"pyproject.toml": APP + settings + backend, "app.py": ""})
    index = server.add_wheel("common", "1")
    project.write(f'{START}indexes = ["{index}"]\nextensions.app.git = "{url}"')
    report = project.nixgen("lock", status=2).stderr
    assert "nixgen.toml:5: python.extensions.app: its pyproject.toml:8: tool.uv.sources" in report
    assert "its pyproject.toml:6: project.requires-python" in report
