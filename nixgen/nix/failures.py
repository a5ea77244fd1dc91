"""Finds the compiles that failed in a build, and explains them from their logs."""

from collections.abc import Collection, Iterator, Sequence

from nixgen.nix import Nix
from nixgen.nix.derivations import Derivation
from nixgen.overlays.steps.host.diagnosis import explain_log, failed_package


def explain_failures(
    nix: Nix, unbuilt: Sequence[Derivation], targets: Collection[str]
) -> Iterator[str]:
    """`unbuilt` is what the build left pending. `targets` are the names that commands accept."""
    paths = {derivation.path for derivation in unbuilt}
    for derivation in unbuilt:
        # A compile that lacks an input did not start, and its log would be an earlier build's.
        if derivation.is_compile and paths.isdisjoint(derivation.inputs):
            log = nix.capture("log", derivation.path).stdout
            if name := failed_package(log):
                yield explain_log(log)
                if name in targets:
                    yield f"The whole log: nixgen log {name}"
                    yield _how_to_enter(name)
                else:
                    yield f"The whole log: nix log {derivation.path}"


def with_explanation(log: str) -> str:
    """The log of any derivation, followed by an explanation if it is a compile that failed."""
    name = failed_package(log)
    return f"{log}\n{explain_log(log)}\n{_how_to_enter(name)}\n" if name else log


def _how_to_enter(name: str) -> str:
    return f"Its source tree and tools: nixgen shell --build {name}"
