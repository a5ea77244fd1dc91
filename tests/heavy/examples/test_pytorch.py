"""examples/pytorch. It downloads 3 GB, and takes some 25 GB of disk."""

import re

import pytest

from support.projects import REPOSITORY

KERNELS = "$(python -c 'import fused_swiglu._C as c; print(c.__file__)')"


@pytest.fixture(scope="module")
def pytorch(module_project):
    module_project.copy_example("pytorch").git("init")
    module_project.build_image()
    return module_project


def test_locking_keeps_the_committed_lock(pytorch):
    committed = REPOSITORY / "examples/pytorch/nixgen.lock"
    assert (pytorch.root / "nixgen.lock").read_bytes() == committed.read_bytes()


def test_it_has_the_digest_in_its_committed_sum(pytorch):
    assert pytorch.nixgen("verify", "result").stdout == f"{pytorch.image.digest}\n"


def test_the_extension_imports_and_has_exactly_the_archs_asked_for(pytorch, podman):
    listing = podman.shell(pytorch.image, f"cuobjdump --list-elf --list-ptx {KERNELS}")
    assert set(re.findall(r"sm_\w+\.\w+$", listing, re.M)) == {"sm_80.cubin", "sm_90.cubin"}


def test_a_model_trains(pytorch, podman):
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", podman.run(pytorch.image))]
    assert losses[0] > losses[1] > losses[2]


def test_a_process_holds_one_cuda_runtime_and_it_is_torchs(pytorch, podman):
    maps = podman.run(
        pytorch.image, "python", "-c", "import fused_swiglu; print(open('/proc/self/maps').read())"
    )
    (runtime,) = set(re.findall(r"\S+/libcudart\S+", maps))
    assert runtime.startswith("/nix/python/lib/python3.12/site-packages/nvidia/")


def test_data_loader_workers_can_share_memory(pytorch, podman):
    code = """if True:
        import torch
        torch.multiprocessing.set_sharing_strategy("file_system")
        print(sum(torch.utils.data.DataLoader(torch.arange(4), num_workers=1)).item())
    """
    assert podman.run(pytorch.image, "python", "-c", code) == "6"


@pytest.mark.parametrize(
    ("old", "new"), [('"transformers"', '"transformers", "six"'), ('"htop"', '"htop", "jq"')]
)
def test_a_small_addition_compiles_nothing_and_keeps_the_large_layers(pytorch, tmp_path, old, new):
    variant = pytorch.copy_to(tmp_path).edit(old, new)
    layers = variant.build_image().layers
    assert variant.store_path("fused-swiglu") == pytorch.store_path("fused-swiglu")
    moved = {name for name, digest in pytorch.image.layers.items() if layers[name] != digest}
    (own,) = moved - {"record", "remainder", "root", "python-links"}
    assert own == "tools" or own.startswith("wheels-")
    assert {"cuda", "python-torch", "python-nvidia-cublas"} <= layers.keys()


def test_without_devel_the_toolchain_is_gone(pytorch, podman, tmp_path):
    slim = pytorch.copy_to(tmp_path).edit("[image]", "[image]\ndevel = false").build_image()
    assert podman.shell(slim, "find /nix -name nvcc -o -name g++ -o -name cc1plus") == ""
    assert "step 30" in podman.run(slim)
