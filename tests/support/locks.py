"""Lock files, read without nixgen's own code."""

import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
FIRST_RELEASE = "e32bf9f"
EXAMPLES_WITH_LOCKS = sorted(
    str(file.parent.relative_to(REPOSITORY / "examples"))
    for file in (REPOSITORY / "examples").rglob("nixgen.lock")
)


def released_file(name):
    """Its text in the first release."""
    return subprocess.check_output(
        ["git", "-C", REPOSITORY, "show", f"{FIRST_RELEASE}:{name}"], text=True
    )


def unpack_first_release(folder):
    """Returns `folder`, which then has its source and its examples."""
    folder.mkdir(exist_ok=True)
    archive = subprocess.check_output(["git", "-C", REPOSITORY, "archive", FIRST_RELEASE])
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    return folder


def stored_by(release, project):
    """Leaves a vendor folder beside the project."""
    project.git("init")
    project.git("add", "--force", ".")
    for command in (["lock"], ["verify", "--record"], ["vendor", "../vendor"]):
        project.nixgen(*command, PYTHONPATH=release)
    assert "\nversion = 1\n" in (project.root / "nixgen.lock").read_text()
    return project


def released_examples():
    """Those that had a lock in the first release."""
    listing = ["git", "-C", REPOSITORY, "ls-tree", "-r", "--name-only", f"{FIRST_RELEASE}:examples"]
    files = map(Path, subprocess.check_output(listing, text=True).splitlines())
    return [str(file.parent) for file in files if file.name == "nixgen.lock"]


def image_in(document, name="default"):
    """One variant's image in a parsed lock, with each entry joined to its package's."""
    variant = document["variants"][name]
    (image,) = variant["platforms"].values()
    own = image.get("packages", {})
    pool = {kind: entries | own.get(kind, {}) for kind, entries in document["packages"].items()}

    def joined(entries, kind):
        return {name: pool[kind][entry["package"]] | entry for name, entry in entries.items()}

    def stem(key):
        return key.partition("/")[2]

    prefixes = image["prefixes"]
    found = image | {
        "builder": variant.get("builder"),
        "inputs": variant["inputs"],
        "conda": {stem(key): package for key, package in pool.get("conda", {}).items()},
        "prefixes": {name: [*map(stem, p.get("packages", ()))] for name, p in prefixes.items()},
        "archives": {name: p["archives"] for name, p in prefixes.items() if "archives" in p},
        "libraries": joined(image.get("libraries", {}), "libraries"),
    }
    if python := image.get("python"):
        found["python"] = python | {"packages": joined(python["packages"], "python")}
    return found
