"""Limits that old releases of torch have, but do not declare."""

import contextlib
from collections.abc import Callable

from attrs import evolve
from packaging.requirements import Requirement

from nixgen.errors import refusal
from nixgen.manifest.python.requirements import Requirements
from nixgen.resolve.python.implied import Pins
from nixgen.resolve.python.pins import blamed
from nixgen.resolve.python.uv import Request, UnresolvableError
from nixgen.stack import torch as torch_rules

Resolver = Callable[[Request], tuple[Request, Pins]]


def resolve_fitting_torch(
    resolve: Resolver, request: Request, asked: Requirements
) -> tuple[Request, Pins]:
    request, pins = resolve(request)
    versions = {pin["name"]: pin.get("version", "0") for pin in pins}
    if "torch" not in versions or not torch_rules.is_old(versions["torch"]):
        return request, pins

    def is_broken(limit: str) -> bool:
        name, allowed = Requirement(limit).name, Requirement(limit).specifier
        is_overridden = any(wanted.name == name for wanted in asked.overrides)
        return name in versions and versions[name] not in allowed and not is_overridden

    def with_limit(limit: str) -> tuple[Request, Pins]:
        return resolve(evolve(request, constraints=[*request.constraints, limit]))

    if is_broken(torch_rules.NUMPY_FOR_OLD_TORCH):
        try:
            request, pins = with_limit(torch_rules.NUMPY_FOR_OLD_TORCH)
        except UnresolvableError as error:
            culprit = blamed(str(error), asked.packages)
            raise refusal(
                culprit.place if culprit else ("python",),
                f"torch {versions['torch']} works only with NumPy 1, which does not fit:\n{error}",
                "Use torch 2.3 or later, or packages that accept NumPy 1.",
            ) from None
    if is_broken(torch_rules.SETUPTOOLS_FOR_OLD_TORCH):
        # Only compiling at run time needs this one, so a package that wants a newer one wins.
        with contextlib.suppress(UnresolvableError):
            request, pins = with_limit(torch_rules.SETUPTOOLS_FOR_OLD_TORCH)
    return request, pins
