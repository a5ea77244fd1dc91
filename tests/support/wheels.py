"""Wheels as files of a project, and what a plain Nix says when such a file changes."""

from support.nixes import NIX_2_8

LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"


def wheel(server, name, version="1.0", tag="py3-none-any", **contents):
    server.add_wheel(name, version, index="scratch", tag=tag, **contents)
    stem = name.replace("-", "_")
    return (server.folder / f"scratch/{name}/{stem}-{version}-{tag}.whl").read_bytes()


def wheel_file(server, folder, name, version="1.0", tag="py3-none-any", says="local", requires=()):
    """For `Project.write`. `python -m NAME` prints `says`."""
    stem = name.replace("-", "_")
    files = {f"{stem}.py": f"print({says!r})"}
    content = wheel(server, name, version, tag, files=files, requires=requires)
    return {f"{folder}/{stem}-{version}-{tag}.whl": content}


def stale_files(project, nix=NIX_2_8):
    report = nix.run("eval", ".#default.name", cwd=project.root, check=False)
    assert report.returncode == 0 or "the lock is stale" in report.stderr, report.stderr
    return report.stderr.rpartition("the lock is stale: ")[2].partition(" changed")[0] * bool(
        report.returncode
    )
