"""What `nixgen lock` chooses, from the real registries and from an index on loopback."""

import re

import pytest


def test_pins_are_kept_until_asked_for(project, server):
    server.add_wheel("kept", "1.0")
    index = server.add_wheel("renewed", "1.0")
    project.write(f"""
        name = "a"
        [system]
        packages = ["jq=1.7"]
        [python]
        packages = ["kept", "renewed"]
        indexes = ["{index}"]
    """).nixgen("lock")
    for name in ("kept", "renewed"):
        server.add_wheel(name, "2.0")
    server.add_wheel("kept", "1.0", tag="cp312-none-any")
    before = project.lock

    changes = project.edit('"kept"', '"kept", "six"').edit("jq=1.7", "jq").nixgen("lock").stdout
    assert re.fullmatch(r"Added six \S+\n", changes)
    assert project.lock["python"]["packages"]["kept"] == before["python"]["packages"]["kept"]

    assert project.nixgen("lock", "--update", "Renewed").stdout == "Changed renewed 1.0 -> 2.0\n"
    assert "Did you mean `kept`?" in project.nixgen("lock", "--update", "kpet", status=2).stderr
    changes = project.nixgen("lock", "--update").stdout
    assert "Changed kept 1.0 -> 2.0" in changes
    assert "Changed jq (conda) 1.7" in changes


def test_exclude_newer_dates_pypi_conda_and_branches_but_spares_exact_pins(project, server):
    url, early = server.commit("dated", {"a": "1"}, date="2025-01-01T12:00:00Z")
    server.commit("dated", {"a": "2"}, date="2026-01-01T12:00:00Z")
    project.write(f"""
        name = "a"
        exclude-newer = "2025-03-01"
        [system]
        packages = ["jq"]
        [python]
        packages = ["attrs", "packaging==25.0"]
        [image.files]
        "/code" = {{ git = "{url}", rev = "main" }}
    """).nixgen("lock")
    assert (project.versions["attrs"], project.versions["packaging"]) == ("25.1.0", "25.0")
    assert project.lock["python"]["version"] == "3.12.9"
    assert any(key.startswith("jq-1.7") for key in project.lock["prefixes"]["tools"])
    assert project.lock["image"]["files"]["/code"]["commit"] == early


def test_a_day_before_nixgens_own_packages_spares_those_alone(project):
    project.write("""
        name = "a"
        exclude-newer = "2021-12-15"
        system.packages = ["jq", "perl"]
        image.ssh = { pdsh = false }
    """).nixgen("lock")
    versions = {package["name"]: package["version"] for package in project.lock["conda"].values()}
    assert versions["jq"] == "1.6"
    assert int(versions["libstdcxx"].partition(".")[0]) >= 14
    # That perl expects a libcrypt of the system's.
    assert any(key.startswith("libxcrypt1-") for key in project.lock["prefixes"]["tools"])


def test_pins_stay_where_the_small_tools_have_other_libraries_than_python(project):
    project.write("""
        name = "a"
        exclude-newer = "2023-03-09"
        openmpi.version = "4.1.1"
        python.version = "3.8"
    """).nixgen("lock")
    before = project.lock["prefixes"]
    assert len([key for key in project.lock["conda"] if key.startswith("libzlib-")]) == 2
    project.edit("python.", 'system.packages = ["jq"]\npython.').nixgen("lock")
    assert before.items() < project.lock["prefixes"].items()


def test_a_path_that_a_repository_lacks_is_refused(project, server):
    url, _ = server.commit("partial", {"docs/a": ""})
    project.write(f'name = "a"\n[image.files."/a"]\ngit = "{url}"\nsubdirectory = "doc"')
    assert re.search(r"nixgen.toml:4: .* has no doc\n", project.nixgen("lock", status=2).stderr)


def test_an_index_for_named_packages_serves_only_those(project, server):
    server.add_wheel("six", "99.0", index="private")
    server.add_wheel("outer", "1.0", requires=["six", "idna"])
    index = server.add_wheel("idna", "99.0", index="private")
    project.write(f"""
        name = "a"
        [python]
        packages = ["outer"]
        indexes = [{{ url = "{index}", packages = ["six"] }}, "{server.url}/index"]
    """).nixgen("lock")
    assert project.versions["six"] == "99.0" != project.versions["idna"]
    assert project.lock["python"]["packages"]["outer"]["depends"] == ["idna", "six"]


def test_constraints_overrides_and_exclusions_apply(project):
    project.write("""
        name = "a"
        [python]
        packages = ["requests==2.32.3", "colorama; sys_platform == 'win32'"]
        constraints = ["certifi==2024.8.30"]
        overrides = ["idna==2.4"]
        exclude = ["urllib3", "charset-normalizer", "pip"]
    """).nixgen("lock")
    assert project.versions == {"certifi": "2024.8.30", "idna": "2.4", "requests": "2.32.3"}


def test_a_requirements_file_as_people_save_it_gives_the_lock_of_a_clean_one(project, server):
    server.add_wheel("with-extras", "1", requires=['extra-only; extra == "more"'], index="own")
    for name in ("extra-only", "pip"):
        index = server.add_wheel(name, "1", index="own")
    flat = f"{server.add_wheel('linked', '1', index='flat')}/linked/"
    clean = f"""
        --index-url {index}
        --find-links {flat}
        with-extras[more]
        linked
        absent; sys_platform == "win32"
    """
    saved = (
        f"\ufeff# Zoë's list\r\n-i {index}\r\n\r\n-f{flat}  # à la carte\r\n"
        "With_Extras [more]\r\n\tLINKED\r\nabsent ; \\\r\n  sys_platform=='win32'"
    )
    project.write('name = "a"\npython.requirements = ["my déps.txt"]')
    locks = []
    for content in (clean, saved.encode()):
        (project.root / "nixgen.lock").unlink(missing_ok=True)
        project.write(files={"my déps.txt": content}).nixgen("lock")
        locks.append(project.lock)
    assert locks[0] == locks[1]
    assert set(project.versions) == {"with-extras", "extra-only", "linked", "pip"}


def test_a_requirements_file_chooses_between_wheel_and_sdist(project, server):
    setup = "from setuptools import setup; setup(name='either', version='2')"
    server.add_sdist("either", "2", {"setup.py": setup})
    index = server.add_wheel("either", "1")
    project.write('name = "a"\npython.requirements = ["list.txt"]')
    for option, version, kind in (("--only-binary", "1", "wheel"), ("--no-binary", "2", "source")):
        listed = f"--extra-index-url {index}\n{option} either\neither"
        project.write(files={"list.txt": listed}).nixgen("lock")
        pin = project.lock["python"]["packages"]["either"]
        assert (pin["version"], kind in pin) == (version, True)


def test_an_old_torch_gets_numpy_1(project):
    project.write('name = "a"\n[python]\npackages = ["torch==2.2.2", "numpy"]').nixgen("lock")
    assert project.versions["numpy"].startswith("1.")
    refused = project.edit('"numpy"', '"numpy>=2"').nixgen("lock", status=2)
    assert "nixgen.toml:3: python.packages: torch 2.2.2 works only with NumPy 1" in refused.stderr


@pytest.mark.parametrize(
    ("cuda", "messages"),
    [
        (
            'version = "13.0"',
            [
                "toml:3: cuda.version: the toolkit is CUDA 13.0",
                "but torch 2.6.0 was built with CUDA 12.4",
                'cuda.version = "12.4"',
            ],
        ),
        (
            'archs = ["B200"]\ngcc = "14"',
            ["toml:3: cuda.archs: CUDA 12.4 cannot compile for arch 10.0", "toml:4: cuda.gcc"],
        ),
    ],
)
def test_what_does_not_fit_torch_is_refused(project, cuda, messages):
    project.write(f'name = "a"\n[cuda]\n{cuda}\n[python]\npackages = ["torch==2.6.0"]')
    report = project.nixgen("lock", status=2).stderr
    assert [message for message in messages if message not in report] == []
    assert [path.name for path in project.root.iterdir()] == ["nixgen.toml"]
