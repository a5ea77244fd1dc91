"""The pins that variants share, beyond Python packages from an index."""

from support.variants import BUILD_SYSTEM, image_paths, images

HEAD = 'name = "a"\nimage.builder = "direct"\n'


def jq_versions(project):
    tools = {name: image["prefixes"].get("tools", ()) for name, image in images(project).items()}
    return {n: s.split("-")[1] for n, stems in tools.items() for s in stems if s.startswith("jq-")}


def test_a_conda_package_has_one_version_wherever_that_fits(project):
    variants = 'variants.dev.system.packages = ["jq=1.7.1"]\nvariants.other = {}\n'
    project.write(HEAD + variants).nixgen("lock")
    project.edit("variants.dev", 'system.packages = ["jq"]\nvariants.dev').nixgen("lock")
    assert jq_versions(project) == dict.fromkeys(("default", "dev", "other"), "1.7.1")
    assert len({str(image["prefixes"]) for image in images(project).values()}) == 1

    project.nixgen("lock", "--update", "jq")
    versions = jq_versions(project)
    assert versions["default"] == versions["other"] != versions["dev"] == "1.7.1"


def test_renewing_all_pins_keeps_the_variants_together_and_renews_their_own(locked, server):
    for name in ("common", "own"):
        index = server.add_wheel(name, "1.0")
    table = f'[python]\nindexes = ["{index}"]\npackages = ["common<3"]\n'
    variants = '[variants.dev]\npython.packages = ["common", "own"]\n'
    locked.write(HEAD + table + variants).nixgen("lock")
    for name, version in (("common", "2.0"), ("common", "3.0"), ("own", "2.0")):
        server.add_wheel(name, version)

    # A variant under a new name keeps its pins too.
    locked.edit("variants.dev", "variants.develop").nixgen("lock")
    assert images(locked)["develop"]["python"]["packages"]["own"]["version"] == "1.0"
    said = locked.nixgen("lock", "--update").stdout
    assert said == "Changed common 1.0 -> 2.0\nChanged own 1.0 -> 2.0 (in develop)\n"


def test_a_branch_that_one_variant_has_pinned_gives_the_others_that_commit(locked, server):
    about = '[project]\nname = "tool"\nversion = "1"\ndescription = ""\n'
    files = {"pyproject.toml": BUILD_SYSTEM + about, "tool.py": "", "run": ""}
    url, first = server.commit("tool", files)
    tables = f"""
        python.extensions.tool.git = "{url}"
        image.files."/tool".git = "{url}"
        native.lib = {{ git = "{url}", script = "install -Dt ${{out}}/bin run" }}
    """
    locked.write(f"{HEAD}python.packages = []\n[variants.dev]\n{tables}").nixgen("lock")
    built = {name: locked.store_path(f"variants.dev.{name}") for name in ("tool", "lib")}
    _, second = server.commit("tool", {"tool.py": "# later"})

    def commits():
        return {
            name: (
                image["python"]["packages"]["tool"]["source"]["commit"],
                image["libraries"]["lib"]["source"]["commit"],
                image["files"]["/tool"]["commit"],
            )
            for name, image in images(locked).items()
        }

    said = locked.write(f"{HEAD}{tables}\n[variants.dev]").nixgen("lock").stdout
    assert commits() == dict.fromkeys(("default", "dev"), (first,) * 3) and "compile" not in said
    assert built == {name: locked.store_path(name) for name in built}
    locked.nixgen("lock", "--update", "tool", "lib", "/tool")
    assert commits() == dict.fromkeys(("default", "dev"), (second,) * 3)
    assert locked.store_path("variants.dev.tool") == locked.store_path("tool") != built["tool"]


def test_a_renewed_build_tool_is_renewed_for_all_that_share_the_compile(locked, server):
    index = server.add_wheel("helper", "1.0")
    about = '[project]\nname = "mine"\nversion = "1"\ndescription = ""\n'
    table = f'[python]\nindexes = ["{index}"]\n'
    table += 'extensions.mine = { path = "mine", build-requires = ["helper"] }\n'
    files = {"mine/pyproject.toml": BUILD_SYSTEM + about, "mine/mine.py": ""}
    locked.write(f"{HEAD}{table}[variants.dev]", files).nixgen("lock")
    server.add_wheel("helper", "2.0")
    assert locked.nixgen("lock", "--update", "helper").stdout.splitlines() == [
        "Changed helper (for builds) 1.0 -> 2.0",
        "Will compile mine: helper changed",
    ]


def test_variants_with_other_stacks_leave_a_committed_examples_image_as_it_is(saxpy):
    before = saxpy.store_path("default")
    with (saxpy.root / "nixgen.toml").open("a") as manifest:
        manifest.write("""
            [variants.serve]
            image.devel = false
            [variants.older]
            python.version = "3.11"
            cuda.archs = ["8.6"]
            [variants.plain]
            without = ["cuda", "python"]
        """)
    said = saxpy.nixgen("lock").stdout.splitlines()
    assert [line.partition(":")[0] for line in said[3:]] == ["Will compile saxpy (in older)"]
    assert image_paths(saxpy)["default"] == before
    locked = images(saxpy)
    assert locked["older"]["prefixes"]["cuda"] == locked["default"]["prefixes"]["cuda"]
    assert locked["older"]["python"]["version"].startswith("3.11")
    assert "python" not in locked["plain"] and "cuda" not in locked["plain"]
    assert saxpy.nixgen("lock").stdout == "No pin changed\n"


def test_a_package_that_joins_the_manifest_brings_the_variants_together_if_it_can(locked, server):
    for version in ("1.0", "2.0", "3.0"):
        server.add_wheel("common", version)
    index = server.add_wheel("user", "1.0", requires=["common"])
    bounds = {"a": "==3.0", "b": "==2.0", "c": "==1.0"}
    tables = "".join(
        f'variants.{name}.python = {{ packages = ["user"], constraints = ["common{bound}"] }}\n'
        for name, bound in bounds.items()
    )
    locked.write(f'{HEAD}{tables}[python]\nindexes = ["{index}"]').nixgen("lock")
    locked.edit("==2.0", ">1").edit("==1.0", "<3").edit(
        "[python]", '[python]\npackages = ["common"]'
    )
    locked.nixgen("lock")
    found = {n: one["python"]["packages"]["common"]["version"] for n, one in images(locked).items()}
    assert found == {"default": "3.0", "a": "3.0", "b": "3.0", "c": "1.0"}


def test_a_warning_that_holds_for_every_variant_is_given_once(project):
    files = {"src/a.py": "", "src/b.py": "", ".gitignore": "b.py"}
    project.write(f'{HEAD}image.files."/src" = "src"\nvariants.dev = {{}}', files)
    assert project.nixgen("lock").stderr.count(".gitignore keeps source files out") == 1


def test_python_packages_from_conda_forge_are_shared_and_renewed_together(locked):
    def versions():
        return {
            n: one["python"]["packages"]["idna"]["version"] for n, one in images(locked).items()
        }

    tables = '[python]\nconda = ["idna=3.7"]\n[variants.dev]\npython.conda = ["six"]\n'
    locked.write(HEAD + tables).nixgen("lock")
    default, dev = (image["layers"] for image in images(locked).values())
    assert dev[: len(default)] == default and dev[-1]["conda"] == ["six"]
    locked.edit("idna=3.7", "idna").nixgen("lock")
    assert versions() == {"default": "3.7", "dev": "3.7"}
    locked.nixgen("lock", "--update", "idna")
    assert versions()["default"] == versions()["dev"] != "3.7"
