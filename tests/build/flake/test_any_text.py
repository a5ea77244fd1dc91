"""Seeded random text, through real Nix and real shells: it arrives unchanged, and never runs."""

import subprocess
from urllib.parse import quote

import tomlkit

from support.texts import texts


def test_variables_labels_flags_file_names_and_addresses_arrive_unchanged(project, server):
    env = {f"V{n}": text for n, text in enumerate(texts(3, 60))}
    labels = dict(zip(texts(4, 60), texts(5, 60), strict=True))
    names = [f"n{n}{text}" for n, text in enumerate(texts(6, 40, without="/"))]
    flags = [f"F{n}={text}" for n, text in enumerate(texts(7, 40))]
    files = {f"/text/{name}": {"text": name} for name in names}
    files |= {f"/local/{n}": f"local/{name}" for n, name in enumerate(names[:15])}
    files |= {"/tree": "local"}
    for number, name in enumerate(names[15:30]):
        server.add(name, name.encode())
        files[f"/fetched/{number}"] = {"url": f"{server.url}/{quote(name, safe='')}"}
    image = {"builder": "direct", "env": env, "labels": labels, "cmd": flags, "files": files}
    native = {"path": "tool", "build-system": "autotools", "flags": flags, "env": env}
    configure = '#!/bin/sh\nprintf "%s\\0" "$@" > "$out/flags"; env -0 > "$out/env"\n'
    project.write(files={f"local/{name}": name.encode() for name in names})
    project.write(files={"tool/configure": configure, "tool/Makefile": "all install:\n"})
    (project.root / "tool/configure").chmod(0o755)
    manifest = {"name": "any", "image": image, "native": {"tool": native}}
    (project.root / "nixgen.toml").write_bytes(tomlkit.dumps(manifest).encode())
    project.git("init")
    project.nixgen("lock")
    project.nixgen("build")

    built = project.image
    assert env.items() <= built.env.items()
    assert (built.config["Labels"], built.config["Cmd"]) == (labels, flags)
    for number, name in enumerate(names):
        content = built.files[f"/text/{name}"][-1]
        assert built.files[f"/tree/{name}"][-1] == content
        if number < 30:
            place = f"/local/{number}" if number < 15 else f"/fetched/{number - 15}"
            assert built.files[place][-1] == content

    def listed(content):
        return set(content.decode().split("\0"))

    tool = project.root / project.store_path("tool")
    variables = {f"{name}={value}" for name, value in env.items()}
    assert set(flags) <= listed((tool / "flags").read_bytes())
    assert variables <= listed((tool / "env").read_bytes())
    on_host = subprocess.check_output([*project.command, "run", "env", "-0"], cwd=project.root)
    assert variables <= listed(on_host)
