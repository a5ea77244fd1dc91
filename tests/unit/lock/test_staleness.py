"""What `lock --check` says of each change to a project."""

import pytest


def reasons(project):
    report = project.nixgen("lock", "--check", status=1).stderr
    assert report.endswith("  Run `nixgen lock`.\n")
    return [line.strip() for line in report.partition("stale:")[2].splitlines()[:-1] if line]


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ('"12.8"', '"12.9"', 'cuda.version is "12.9", but the lock was made with it "12.8"'),
        ('"8.0", ', "", '"8.0" was removed from cuda.archs'),
        ("[cuda]", "[cuda]\ngcc = 12", 'cuda.gcc is "12", but the lock was made with it unset'),
        ("[cuda]", 'system.packages = ["jq"]\n[cuda]', '"jq" was added to system.packages'),
        ("[cuda]", 'nccl.version = "2.29.3"\n[cuda]', "[nccl] was added"),
        ("[cuda]", 'native.zlib.version = "1.3"\n[cuda]', "[native.zlib] was added"),
        ("[cuda]", 'nccl.config.A = "b"\n[cuda]', "[nccl.config] was added"),
        (
            "[image]",
            "[image]\ndevel = false",
            "image.devel is false, but the lock was made with it true",
        ),
        ('"direct"', '"dockerTools"', 'image.builder is "dockerTools", but the lock has "direct"'),
        ("[cuda]", 'nix.nixpkgs = "github:a/b"\n[cuda]', "the lock does not pin nixpkgs"),
        (
            "[python]",
            '[python]\npackages = ["six"]',
            "python.packages asks for six, but the lock has no six",
        ),
        (
            "[python]",
            '[python]\nconstraints = ["pip>1"]',
            "python.constraints asks for pip>1, but the lock was not made with that",
        ),
        (
            'path = "saxpy"',
            'path = "saxpy"\nenv.A = "1"',
            "[python.extensions.saxpy.env] was added",
        ),
    ],
)
def test_a_changed_setting_is_named(project, old, new, reason):
    assert reasons(project.copy_example("quickstart").edit(old, new)) == [reason]


def test_an_unmet_requirement_is_named_with_its_line_and_the_locked_version(project):
    project.copy_example("quickstart").edit("[python]", '[python]\nrequirements = ["r.txt"]')
    project.write(files={"r.txt": "# tools\npip<20\n"})
    assert reasons(project) == [
        f"r.txt:2 asks for pip<20, but the lock has pip {project.versions['pip']}"
    ]


def test_a_dropped_requirement_is_named(project):
    project.copy_example("pytorch")
    asked = project.lock["inputs"]["python"]["packages"][-1]
    project.edit(f'"{asked}"', '"pip"')
    assert f"the lock was made with {asked}, which nothing asks for now" in reasons(project)


def test_what_a_local_package_now_requires_is_named(project):
    project.copy_example("quickstart").edit(
        '"setuptools"', '"setuptools", "wheel"', "saxpy/pyproject.toml"
    )
    assert reasons(project) == ["saxpy now builds with wheel"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[image]", '[image]\ntag = "v2"\nlabels.a = "b"'),
        ("[python]", '[python]\nprefer = ["pip"]\npackages = []'),
        ('"direct"', '"auto"'),
        ("[cuda]", 'mirrors.pypi = "https://example.org/wheels"\n[cuda]'),
    ],
)
def test_what_the_lock_does_not_rest_on_leaves_it_current(project, old, new):
    project.copy_example("quickstart").edit(old, new).nixgen("lock", "--check")


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("constraints = 5", 2, "the lock is damaged"),
        ('constraints = [5, "a b c"]', 1, "the lock was made with a b c"),
        ("[variants.default.inputs.libraries.foo]", 2, "it has no entry for foo"),
    ],
)
def test_damaged_inputs_give_an_error_in_words(project, line, status, said):
    version = 'version = "3.12"\n'
    project.copy_example("quickstart").edit(version, f"{version}{line}\n", "nixgen.lock")
    assert said in project.nixgen("lock", "--check", status=status).stderr
