"""An image of two wheels that share a namespace, a file and a library."""

import random
import subprocess
import zlib

from support.nixes import NIX_2_26
from support.odd_wheels import Member, wheel_of

LARGE = random.Random(0).randbytes(1000) * 200


def library(folder, name, code, *flags):
    command = [
        "gcc",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-xc",
        "-",
        "-o",
        name,
        f"-Wl,-soname,{name}",
    ]
    subprocess.run([*command, *flags], input=code.encode(), cwd=folder, check=True)
    return (folder / name).read_bytes()


def layer_of(name):
    return f"wheels-{zlib.crc32(name.encode()) % 16:02}"


def build_packed_wheels(project, server, nixpkgs, folder):
    base = library(folder, "libbase.so", "int value(void) { return 21; }")
    user = library(
        folder,
        "libuser.so",
        "int value(void); int twice(void) { return 2 * value(); }",
        *("-L.", "-lbase", "-Wl,-rpath,$ORIGIN/../left_libs"),
    )
    wheels = {
        "left": {"space/left.py": b"", "left_libs/libbase.so": base, "left_libs/large": LARGE},
        "right": {
            "space/right.py": b"",
            "space/libuser.so": user,
            "right-1.0.data/scripts/greet": b"#!python\nimport sys; print(sys.prefix)",
            "right-1.0.data/scripts/python3": b"#!/bin/false",
            "right-1.0.data/headers/right.h": b"",
        },
    }
    for name, files in wheels.items():
        files["both.py"] = f"OWNER = '{name[0]}'".encode()
        wheel = wheel_of(name, [Member(*item) for item in files.items()])
        index = server.add_to_index(name, f"{name}-1.0-py3-none-any.whl", wheel)
    server.add_wheel("extra", "1.0", files={"extra.py": ""})
    # The order of the layers alone would let the other one win.
    winner = min(wheels, key=layer_of)
    project.write(f"""
        name = "packed"
        nix.nixpkgs = "{nixpkgs}"
        image.devel = false
        [python]
        packages = ["left", "right"]
        prefer = ["{winner}"]
        indexes = ["{index}"]
    """)
    project.build_image(NIX_2_26)
    return project


# What Python makes of its prefix, with the prefix's own name taken out.
SURVEY = """
import ctypes, hashlib, os, pathlib, subprocess, sys
import both, space.left, space.right
print(both.OWNER, len(space.__path__))
print(ctypes.CDLL(os.path.dirname(space.right.__file__) + "/libuser.so").twice())
print(subprocess.check_output([sys.prefix + "/bin/greet"], text=True).strip() == sys.prefix)
for folder, _, names in sorted(os.walk(sys.prefix, followlinks=True)):
    for file in sorted(pathlib.Path(folder, name) for name in names):
        inner = str(file.relative_to(sys.prefix))
        is_own = inner.startswith(("bin/", "share/nixgen/"))
        if inner != "share/nixgen/packages.json":
            print(inner, is_own or not file.exists() or hashlib.md5(file.read_bytes()).hexdigest())
"""
