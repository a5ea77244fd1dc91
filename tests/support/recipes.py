"""Manifests with torch and one extension that has a recipe."""


def stack(project, extension, table, torch="2.11.0", archs="9.0", toolkit=None, python="3.12"):
    """Writes a manifest whose line 8 is the extension's header."""
    version = f'version = "{toolkit}"' if toolkit else ""
    return project.write(
        f'name = "a"\n[cuda]\n{version}\narchs = "{archs}"\n[python]\nversion = "{python}"\n'
        f'packages = ["torch=={torch}"]\n[python.extensions.{extension}]\n{table}\n'
    )


def refusal(project):
    report = project.nixgen("lock", status=2).stderr
    assert not (project.root / "nixgen.lock").exists()
    return report
