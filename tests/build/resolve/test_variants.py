"""Which pins the variants of a project end with."""

from support.variants import images


def publish(server, name, *versions):
    return [server.add_wheel(name, version) for version in versions][-1]


def locked_with(project, index, packages, *options, **variants):
    lines = "".join(f"variants.{n}.python.packages = {listed}\n" for n, listed in variants.items())
    python = f'[python]\nindexes = ["{index}"]\npackages = {packages}'
    project.write(f'name = "a"\nimage.builder = "direct"\n{lines}{python}')
    return project.nixgen("lock", *options)


def versions_of(project, name):
    packages = {variant: image["python"]["packages"] for variant, image in images(project).items()}
    return {variant: own[name]["version"] for variant, own in packages.items() if name in own}


def test_a_package_has_one_version_wherever_that_fits(locked, server):
    index = publish(server, "one", "1.0", "2.0")
    locked_with(locked, index, [], dev=["one"], old=["one<2"])
    publish(server, "one", "1.5", "3.0")

    # A sibling's pin is taken, be it the first choice or the second.
    locked_with(locked, index, ["one"], dev=["one"], old=["one<2"], older=["one<1.9"])
    assert versions_of(locked, "one") == {
        "default": "2.0",
        "dev": "2.0",
        "old": "1.0",
        "older": "1.0",
    }

    # `dev` could have a newer one than the default, whose bound it replaces.
    publish(server, "one", "4.0")
    said = locked_with(
        locked, index, ["one<4"], "--update", "one", dev=["one"], old=["one<2"]
    ).stdout
    assert versions_of(locked, "one") == {"default": "3.0", "dev": "3.0", "old": "1.5"}
    assert said.splitlines() == [
        "Changed one 2.0 -> 3.0 (in default, dev)",
        "Changed one 1.0 -> 1.5 (in old)",
        "Removed the variant older",
    ]
