"""The manifest that `nixgen init` writes for an existing project."""

from collections.abc import Iterator, Sequence

from attrs import frozen

from nixgen.importers.folder.toolkit import Toolkit
from nixgen.manifest.editing.toml_text import quoted
from nixgen.manifest.lines import dotted


@frozen(kw_only=True)
class Draft:
    name: str
    toolkit: Toolkit | None = None
    python: str | None = None
    requirements: str | None = None
    is_project: bool = False
    install: bool = False
    choices: dict[str, list[str]]
    """The extras and groups that the project has."""
    extension: str | None = None
    """The name for a table that builds the folder."""
    copies_code: bool = False
    left_out: Sequence[str] = ()
    installed_folders: Sequence[str] = ()

    @property
    def text(self) -> str:
        parts = (self._top(), self._cuda(), self._python(), self._extension(), self._image())
        return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"

    def _top(self) -> Iterator[str]:
        yield "# `nixgen lock` pins what this file asks for; `nix build` or `nixgen build` makes the image."  # noqa: E501
        yield f"name = {quoted(self.name)}"

    def _cuda(self) -> Iterator[str]:
        if not self.toolkit:
            return
        yield "[cuda]"
        if self.toolkit.version:
            yield f"version = {quoted(self.toolkit.version)}"
        else:
            yield "# With no version here, the toolkit is the one that torch was built with."
        yield '# The GPUs to compile for. Names such as "A100", "H100" or "p5" work too.'
        yield 'archs = ["8.0", "9.0"]'

    def _python(self) -> Iterator[str]:
        yield "[python]"
        if self.python:
            yield f"version = {quoted(self.python)}"
        if self.requirements:
            yield f"requirements = [{quoted(self.requirements)}]"
        if self.is_project:
            for key, names in self.choices.items():
                if names:
                    yield f"# `project` can also take any of these: {key} = {_array(names)}"
            install = ", install = true" * self.install
            yield f'project = {{ path = "."{install} }}'

    def _extension(self) -> Iterator[str]:
        if self.extension:
            yield f"[{dotted(('python', 'extensions', self.extension))}]"
            yield 'path = "."'
            yield "editable = true"
            yield from _exclude(self.left_out)

    def _image(self) -> Iterator[str]:
        yield "[image]"
        yield 'workdir = "/workspace"'
        yield '# cmd = ["python", "train.py"]'
        if self.copies_code:
            yield ""
            yield "# The files that git tracks, or outside git those that .gitignore does not name."
            yield '[image.files."/workspace"]'
            yield 'path = "."'
            if self.installed_folders:
                yield "# A copy of the installed package's folder would be imported in its place."
            yield from _exclude([*self.installed_folders, *self.left_out])


def _exclude(patterns: Sequence[str]) -> Iterator[str]:
    if len(_array(patterns)) > 80:
        yield from ("exclude = [", *(f"  {quoted(pattern)}," for pattern in patterns), "]")
    elif patterns:
        yield f"exclude = {_array(patterns)}"


def _array(items: Sequence[str]) -> str:
    return f"[{', '.join(map(quoted, items))}]"
