"""Manifests that take their packages from a pyproject.toml."""

import textwrap

from nixgen.manifest.project import load_project

START = 'name = "a"\nimage.builder = "direct"\n[python]\n'
AS_PROJECT = START + 'project = "."\n'
APP = '[project]\nname = "app"\nversion = "1"\ndependencies = ["common"]\n'


def loaded(project, manifest, settings="", files=()):
    project.write(manifest, {"pyproject.toml": APP + textwrap.dedent(settings)} | dict(files))
    return load_project(project.root)
