"""`prebuilt`, with a wheel that nvcc has compiled. The images are in tests/heavy."""

import re

from nixgen.overlays.steps.check.fatbins import targets_of
from support.prebuilt import RELEASE, wheel_name
from support.recipes import refusal


def test_a_build_for_another_torch_or_arch_is_refused(project, publisher):
    report = refusal(project.write(publisher.manifest("prebuilt = true", torch="2.9.0")))
    assert "nixgen.toml:8: python.extensions.quick-attn.prebuilt: found no build" in report
    assert "for this CUDA and Python it has builds for torch 2.8\n" in report

    table = f'prebuilt = "mirror://github/{RELEASE}/{wheel_name()}"'
    report = refusal(project.write(publisher.manifest(table, archs='"8.6", "10.0"')))
    assert "quick_cuda.so has code for compute_80, sm_80, sm_90a" in report
    assert "does not serve 10.0 in cuda.archs" in report


def test_the_targets_in_a_file_are_those_that_cuobjdump_lists(publisher):
    listed = re.findall(r"sm_(\w+)\.(cubin|ptx)", (publisher.compiled / "listing").read_text())
    with (publisher.compiled / "quick_cuda.so").open("rb") as file:
        found = targets_of(file)
    assert found == {f"{'sm' if kind == 'cubin' else 'compute'}_{n}" for n, kind in listed}
    assert found == {"sm_80", "sm_90a", "compute_80"}
