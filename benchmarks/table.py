"""The benchmark's table, with a row for each comparison that has been measured."""

from collections.abc import Iterator

from benchmarks.measuring import Figures

# The work, the two figures that are compared, and the goal for their ratio.
_COMPARISONS = (
    ("Cold build and push, against uv", "nixgen cold", "uv cold", 0.4),
    ("The same, against pip", "nixgen cold", "pip cold", None),
    ("The same, against only downloading, inflating and hashing", "nixgen cold", "floor all", None),
    ("Add a package, lock, build and push, against uv", "nixgen add", "uv add", 0.2),
    ("The same with `nix build` through dockerTools", "nixgen dockerTools add", "uv add", 1.0),
    ("Megabytes that this uploads, against uv", "nixgen uploaded", "uv uploaded", None),
    ("Edit a file, build and push, against uv", "nixgen edit", "uv edit", 0.7),
    ("The same, against pip", "nixgen edit", "pip edit", 0.7),
    (
        "The same with `nix build` through dockerTools, against uv",
        "nixgen dockerTools edit",
        "uv edit",
        None,
    ),
    (
        "Pack all layers through dockerTools, against nixgen's cold build",
        "nixgen dockerTools all",
        "nixgen cold",
        None,
    ),
    ("Megabytes with `devel = false`, against uv", "nixgen size", "uv size", 1.0),
    ("`import torch` in the container, against uv", "nixgen import", "uv import", 1.0),
    ("The same, against pip", "nixgen import", "pip import", 1.0),
    ("Cold lock, against uv and rattler alone", "lock nixgen", "lock resolvers", 1.3),
    ("A layer of 10 GB, against 1 GB", "scale 10 GB", "scale 1 GB", 11),
    ("300 packages, against 30", "scale 300 packages", "scale 30 packages", 10),
    *(
        (f"{work}, 50,000 files against 5,000", f"files {name} 50000", f"files {name} 5000", 10)
        for work, name in (
            ("The first `lock`", "first"),
            ("An idle `lock`", "lock"),
            ("An idle `build`", "build"),
            ("`run true`", "run"),
            ("`build` after an edit", "edit"),
        )
    ),
)
_ALONE = (
    ("`lock` with nothing changed", "nixgen idle lock", 0.3),
    ("`nix build` with nothing changed", "nixgen idle build", 1),
    ("Megabytes of memory for the layer of 10 GB", "scale memory", 500),
)


def table(figures: Figures) -> Iterator[str]:
    yield "| Work, in seconds unless it says otherwise | nixgen | Against | Ratio | Goal | Met |"
    yield "|---|---|---|---|---|---|"
    for work, ours, theirs, goal in _COMPARISONS:
        if ours in figures and theirs in figures:
            ratio = figures[ours] / figures[theirs]
            both = f"{_shown(figures[ours])} | {_shown(figures[theirs])}"
            yield f"| {work} | {both} | {ratio:.2f} | {_verdict(ratio, goal)} |"
    for work, ours, most in _ALONE:
        if ours in figures:
            yield f"| {work} | {_shown(figures[ours])} | | | {_verdict(figures[ours], most)} |"


def _shown(figure: float) -> str:
    return f"{figure:,.0f}" if figure >= 100 else f"{figure:.{1 if figure >= 10 else 2}f}"


def _verdict(figure: float, goal: float | None) -> str:
    return "|" if goal is None else f"{goal} | {'Yes' if figure <= goal else 'No'}"
