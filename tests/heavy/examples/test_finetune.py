"""examples/finetune. It downloads torch and a model of 90 MB, and takes some 25 GB of disk."""

import re

import pytest

from support.images import Image
from support.uv_projects import uv

BASE_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ASK = """
    uvicorn triage.serve:app --log-level=error &
    python - <<'END'
import time, urllib.request
for attempt in range(240):
    try:
        print(urllib.request.urlopen("http://127.0.0.1:8000/cause?line=disk+full").read().decode())
        break
    except OSError:
        time.sleep(0.5)
END
"""


@pytest.fixture(scope="module")
def finetune(module_project):
    module_project.copy_example("finetune").git("init")
    uv(module_project, "lock")
    module_project.git("add", ".")
    module_project.nixgen("lock")
    return module_project


def image_of(project, variant):
    project.nix_build(f".#image-{variant}", "--out-link", f"result-{variant}")
    return Image((project.root / f"result-{variant}").resolve())


@pytest.fixture(scope="module")
def dev(finetune):
    return image_of(finetune, "dev")


@pytest.fixture(scope="module")
def serve(finetune):
    return image_of(finetune, "serve")


@pytest.fixture(scope="module")
def trained(finetune, dev, podman, tmp_path_factory):
    """The option that mounts a model which the dev image has trained, and what training printed."""
    base, model = tmp_path_factory.mktemp("base"), tmp_path_factory.mktemp("model")
    files = ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")
    download = ("hf", "download", BASE_MODEL, *files, "--local-dir", base)
    quiet = {"HF_HUB_DISABLE_TELEMETRY": 1, "HF_HUB_DISABLE_UPDATE_CHECK": 1}
    finetune.nixgen("run", "--variant", "dev", *download, HF_HOME=base / "home", **quiet)
    base.chmod(0o755)
    model.chmod(0o777)
    mount = f"--volume={model}:/workspace/model"
    command = ("triage-train", "model", "--base=/base")
    return mount, podman.run(dev, *command, options=[mount, f"--volume={base}:/base:ro"])


def test_the_dev_image_fine_tunes_the_model_and_tests_it(trained, dev, podman):
    mount, log = trained
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", log)]
    assert losses[0] > losses[1] > losses[2]
    assert "3 passed" in podman.run(dev, "pytest", "tests", options=[mount])


def test_the_serve_image_answers_with_that_model(trained, serve, podman):
    assert podman.shell(serve, ASK, options=[trained[0]]).splitlines()[-1] == '"storage"'


def test_each_has_only_its_own_packages(dev, serve, podman):
    find = "for name in pytest uvicorn git g++; do type -P $name >/dev/null && echo $name; done; :"
    assert podman.shell(dev, find).split() == ["pytest", "git", "g++"]
    assert podman.shell(serve, find).split() == ["uvicorn"]


def test_they_share_their_large_layers(dev, serve):
    large = [layer for layer in serve.manifest["layers"] if layer["size"] > 100e6]
    assert sum(layer["size"] for layer in large) > 2e9
    assert {layer["digest"] for layer in large} <= {*dev.layers.values()}


def test_an_edit_to_the_code_shows_in_run_without_a_build(finetune, tmp_path):
    project = finetune.copy_to(tmp_path)
    show = ("run", "--variant", "dev", "python", "-Pc", "import triage; print(triage.__doc__)")
    assert project.nixgen(*show).stdout == "None\n"
    project.write(files={"src/triage/__init__.py": '"""Edited."""'})
    edited = project.nixgen(*show)
    assert (edited.stdout, edited.stderr) == ("Edited.\n", "")
