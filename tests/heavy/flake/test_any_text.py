"""Seeded random text reaches an extension's build and NCCL's settings unchanged."""

import hashlib
import json
from pathlib import Path

import tomlkit

from support.texts import texts

RECORDING_BACKEND = {
    "own/pyproject.toml": """
        project = { name = "own", version = "1", description = "Records" }
        build-system = { requires = ["flit-core"], build-backend = "record", backend-path = ["."] }
    """,
    "own/own/__init__.py": "",
    "own/record.py": """
        import json, os, pathlib
        from flit_core import buildapi

        def build_wheel(folder, settings=None, metadata=None):
            pathlib.Path("own/seen.json").write_text(json.dumps([dict(os.environ), settings]))
            return buildapi.build_wheel(folder)
    """,
}


def test_an_extensions_settings_and_nccls_arrive_unchanged(project):
    env = {f"V{n}": text for n, text in enumerate(texts(8, 40))}
    settings = dict(zip(texts(9, 40), texts(10, 40), strict=True))
    lines = {f"NCCL_{n:02}": text for n, text in enumerate(texts(11, 40, without="\n\r"))}
    project.write(files=RECORDING_BACKEND)
    manifest = {
        "name": "any",
        "nccl": {"config": lines},
        "python": {"extensions": {"own": {"path": "own", "env": env, "config-settings": settings}}},
        "image": {"builder": "direct", "devel": False},
    }
    image = project.write(files={"nixgen.toml": tomlkit.dumps(manifest).encode()}).build_image()

    (seen,) = Path(project.store_path("own")).rglob("seen.json")
    seen_env, seen_settings = json.loads(seen.read_bytes())
    assert env.items() <= seen_env.items()
    assert seen_settings == settings
    written = "".join(f"{name}={text}\n" for name, text in lines.items())
    assert image.files["/etc/nccl.conf"][-1] == hashlib.sha256(written.encode()).hexdigest()
