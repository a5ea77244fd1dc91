"""Small extensions, and ways to build them."""

NVCC_CALL = 'flags = ["-shared", '


def failed_build(project):
    project.nixgen("lock")
    result = project.nix_build(check=False)
    assert result.returncode == 1
    return result.stderr


PLAIN_SETUP = """
    import os
    from setuptools import setup
    setup(name="plain", version="1.0", py_modules=["plain"],
          install_requires=["six==1.10.0"] + ["idna"] * ("WITH_IDNA" in os.environ))
"""


def output_when_built_from(project, server, kind):
    """Runs a package that is offered as a wheel, an sdist and a repository."""
    files = {"setup.py": PLAIN_SETUP, "plain.py": "print('built')"}
    index = server.add_sdist("plain", "1.0", files)
    server.add_wheel("plain", "1.0", files={"plain.py": "print('downloaded')"})
    url, commit = server.commit("plain", files | {"kind": kind})
    source = {
        "version": 'version = "1.0"',
        "url": f'url = "{index}/plain/plain-1.0.tar.gz"',
        "short commit": f'git = "{url}"\nrev = "{commit[:8]}"',
    }[kind]
    project.write(
        f'name = "a"\n[python]\nindexes = ["{index}"]\n[python.extensions.plain]\n{source}'
    )
    project.nixgen("lock")
    return project.run_in_env("python", "-m", "plain")
