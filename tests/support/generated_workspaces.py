"""Random uv workspaces, and the index that they take their packages from."""

import random

from attrs import frozen

from support.uv_projects import package

NAMES = [f"gen{letter}" for letter in "abcdefghij"]
MARKERS = (
    *("sys_platform == 'linux'", "sys_platform == 'win32'", "platform_machine == 'riscv64'"),
    *("python_version < '3.12'", "python_version >= '3.12'", "python_full_version >= '3.13'"),
)
EXTRAS, GROUPS = ("cpu", "gpu", "more"), ("dev", "test", "docs")


@frozen
class Generated:
    files: dict
    table: dict
    """`python.project`."""
    options: list
    """The same choice, for `uv sync`."""


def generate(seed, server):
    chance = random.Random(seed)

    def some(items, most):
        return chance.sample(list(items), chance.randint(0, min(most, len(items))))

    def requirement(name, *, strict=False):
        extra = "[x]" * (chance.random() < 0.25)
        specifier = chance.choice(["", "", ">=2", "<3", *["==1", "==3"] * strict])
        return f"{name}{extra}{specifier}" + f"; {chance.choice(MARKERS)}" * (chance.random() < 0.3)

    def requirements(names, most):
        return [requirement(name) for name in some(names, most)]

    for number, name in enumerate(NAMES):
        for version in "123":
            later = NAMES[number + 1 :]
            optional = [f"{other}; extra == 'x'" for other in some(later, 1)]
            requires = [*requirements(later, 2), *optional]
            index = server.add_wheel(name, version, requires, index=f"index-{seed}")
    apart = server.add_wheel(NAMES[-1], "2+apart", index=f"apart-{seed}")

    # Some have a namesake on the index.
    local = dict(zip(some([*NAMES[2:6], "own"], 3), chance.sample(["m/a", "m/b", "lib"], 3)))  # noqa: B905
    served = [name for name in NAMES if name not in local]
    files, sources = {}, {}
    for name, folder in local.items():
        extras = {"x": requirements(served, 1)}
        is_package = chance.random() < 0.8
        needs, groups = requirements(served, 2), {"test": requirements(served, 1)}
        files |= package(
            folder, name, *needs, extras=extras, groups=groups, version="2", package=is_package
        )
        sources[name] = {"path": folder} if folder == "lib" else {"workspace": True}
    if chance.random() < 0.4:
        condition = chance.choice([{}, {"marker": chance.choice(MARKERS)}])
        sources[NAMES[-1]] = {"index": "apart", **condition}

    extras = {name: requirements([*served, *local], 2) for name in EXTRAS}
    groups = {name: requirements([*served, *local], 2) for name in GROUPS}
    extras["more"] += ["app[cpu]"] * (chance.random() < 0.2)
    groups["dev"] += [{"include-group": "test"}] * (chance.random() < 0.5)
    settings = {
        "workspace": {"members": ["m/*"]},
        "sources": sources,
        "index": [{"url": index}, {"name": "apart", "url": apart, "explicit": True}],
        "override-dependencies": [requirement(name, strict=True) for name in some(served, 2)],
        "constraint-dependencies": [f"{name}!=3" for name in some(served, 1)],
        "exclude-dependencies": some(served, 1) if chance.random() < 0.2 else [],
        "resolution": chance.choice(["highest", "highest", "lowest-direct"]),
    }
    chosen_extras, chosen_groups = some(EXTRAS, 2), some(GROUPS, 2)
    if chance.random() < 0.5 and "app[cpu]" not in extras["more"]:
        contested = chance.choice(served[:4])
        extras["cpu"].append(f"{contested}==2")
        extras["gpu"].append(f"{contested}!=2")
        settings["conflicts"] = [[{"extra": "cpu"}, {"extra": "gpu"}]]
        chosen_extras = chosen_extras[:1] if {*chosen_extras} == {"cpu", "gpu"} else chosen_extras
    needs = [*requirements(served, 3), *requirements(local, 2)]
    files |= package(".", "app", *needs, extras=extras, groups=groups, **settings)

    table = {"extras": chosen_extras, "groups": chosen_groups, "install": chance.random() < 0.5}
    options = [] if table["install"] else ["--no-install-project"]
    members = [name for name, folder in local.items() if folder != "lib"]
    if members and chance.random() < 0.25:
        table |= {"path": local[members[0]], "extras": some("x", 1), "groups": some(GROUPS, 1)}
        options.append(f"--package={members[0]}")
    options += [f"--extra={name}" for name in table["extras"]]
    options += [f"--group={name}" for name in table["groups"]]
    return Generated(files, table, options)
