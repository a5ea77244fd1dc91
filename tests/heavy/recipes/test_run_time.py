"""Real packages that compile kernels as they run, in images made by following `lock`'s advice."""

import re
import textwrap

import pytest
import tomlkit

DEEPSPEED = """
from deepspeed.ops.op_builder import FusedAdamBuilder
print("loaded", FusedAdamBuilder().load(verbose=False).multi_tensor_adam.__name__)
"""
# Its kernels for sampling include cuRAND's headers, which only torch's wheels bring.
FLASHINFER = """
from flashinfer.jit.sampling import gen_sampling_module
module = gen_sampling_module()
module.build(verbose=False)
print("built", module.get_library_path().suffix)
"""


def follow_advice(project):
    """Sets what `lock` says to, and returns what it said."""
    report = project.nixgen("lock").stderr
    lines = re.search(r"Set this:\n((?:  .*\n)+)", report)[1]
    manifest = tomlkit.parse((project.root / "nixgen.toml").read_text())
    for table, keys in tomlkit.parse(textwrap.dedent(lines)).items():
        manifest.setdefault(table, tomlkit.table()).update(keys)
    again = project.write(tomlkit.dumps(manifest)).nixgen("lock").stderr
    assert "as it runs" not in again
    return report


def manifest_with(*packages):
    return (
        f'name = "a"\n[python]\nversion = "3.12"\npackages = {list(packages)}\n'
        '[image]\nbuilder = "direct"\ndevel = false\n'
    )


@pytest.fixture(scope="module")
def image(module_project):
    packages = ("torch==2.11.0", "deepspeed==0.20.3", "flashinfer-python==0.6.6")
    report = follow_advice(module_project.write(manifest_with(*packages)))
    assert "but the image lacks nvcc, a C++ compiler. Set this:" in report
    return module_project.build_image()


def test_deepspeed_compiles_an_op_in_the_image(image, podman):
    options = ["--env=DS_ACCELERATOR=cuda", "--env=TORCH_CUDA_ARCH_LIST=9.0"]
    output = podman.run(image, "python", "-c", DEEPSPEED, options=options)
    assert output.endswith("loaded multi_tensor_adam")


def test_flashinfer_compiles_a_module_in_the_image(image, podman):
    options = ["--env=FLASHINFER_CUDA_ARCH_LIST=8.0", "--env=MAX_JOBS=2"]
    assert podman.run(image, "python", "-c", FLASHINFER, options=options).endswith("built .so")


@pytest.mark.parametrize(
    ("package", "named"), [("vllm==0.36.0", "flashinfer-python"), ("sglang==0.5.9", "sglang")]
)
def test_a_server_locks_with_a_toolkit_after_the_advice(project, package, named):
    assert f"{named} compiles" in follow_advice(project.write(manifest_with(package)))
    assert "the toolkit, with nvcc" in project.nixgen("show").stdout


def test_flashinfers_source_is_not_expected_to_build_kernels(project):
    manifest = manifest_with("torch==2.8.0", "flashinfer-python==0.3.1")
    follow_advice(project.write(f'{manifest}[cuda]\narchs = ["9.0"]\n'))
    assert "kernels" not in project.lock["python"]["packages"]["flashinfer-python"]["build"]
