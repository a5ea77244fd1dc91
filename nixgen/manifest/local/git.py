"""Runs git on the repository that contains a project, or on one nested in it."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from nixgen.errors import NixgenError
from nixgen.overlays.steps.lib.fetch_git import outside_any_repository

EXECUTABLE, LINK, SUBMODULE = "100755", "120000", "160000"
NEAREST_TAG = ("describe", "--tags", "--abbrev=0", "--match")

_MANY_FILES = 1000
# Write all objects into one pack: a file for each object takes ten times as long.
_INTO_ONE_PACK = ("-c", "core.bigFileThreshold=1", "-c", "pack.compression=0")
# Otherwise glibc releases zlib's buffers after each file, which doubles the time.
_KEEP_HEAP = {"MALLOC_TOP_PAD_": str(2**24)}


@frozen
class Index:
    modes: dict[str, str]
    """The git mode of each tracked path."""
    skipped: list[str]
    """The paths marked skip-worktree or assume-unchanged."""


@frozen
class Repository:
    """A git repository. Paths are relative to `folder`, which may be below its top level."""

    folder: Path

    def __attrs_post_init__(self) -> None:
        if not shutil.which("git"):
            cause = f"{self.folder} is in a git repository, but git is missing"
            raise NixgenError(cause, "Install git.")

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        return cls(folder) if _find_top_level(folder) else None

    @property
    def top(self) -> Path:
        return _find_top_level(self.folder) or self.folder

    def index(self, paths: Sequence[str] = (".",)) -> Index:
        index = Index({}, [])
        for line in self.listed("ls-files", "-z", "-v", "--stage", "--", *paths):
            name = line.partition("\t")[2]
            index.modes[name] = line[2:8]
            if line[0] == "S" or line[0].islower():
                index.skipped.append(name)
        return index

    def ignored(self, paths: Sequence[str], *, by_any_rule: bool = False) -> list[str]:
        """Returns the untracked files among `paths` that the project's .gitignore files match.

        With `by_any_rule`, the user's own settings count too.
        """
        rules = "--exclude-standard" if by_any_rule else "--exclude-per-directory=.gitignore"
        return self.listed("ls-files", "-z", "--others", "--ignored", rules, "--", *paths)

    def would_ignore(self, path: str) -> bool:
        """Whether any rule matches `path`, which need not exist. None holds for a tracked file."""
        try:
            return bool(self.run("--no-literal-pathspecs", "check-ignore", "--", path))
        except NixgenError:
            return False

    def ignored_by_user_settings(self, paths: Sequence[str]) -> list[str]:
        """Returns those of the tracked `paths` that git's ignore rules match.

        If no .gitignore matches them, the rule comes from the user's own settings.
        """
        ignored = self.listed("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        return sorted(set(ignored).intersection(paths))

    def intended(self) -> list[str]:
        """Returns the paths that were added with --intent-to-add."""
        return self.listed("diff-files", "-z", "--name-only", "--relative", "--diff-filter=A")

    def differs_from_index(self, path: str) -> bool:
        return self.run("hash-object", "--", path) != self.run("rev-parse", f":./{path}")

    def converting_settings(self) -> list[str]:
        """Returns the settings that can make a working copy differ from what git stores."""
        settings = self.listed("config", "-z", "--list")
        return [setting for setting in settings if setting.startswith(("core.", "filter."))]

    def modified(self) -> list[str]:
        return self.listed("diff", "-z", "--name-only", "--relative", "--no-renames", "HEAD")

    def attributes(self, paths: Iterable[str]) -> dict[str, dict[str, str]]:
        """Returns the git attributes of each path that has any: `set`, `unset` or a value."""
        fields = self.listed("check-attr", "-z", "--all", "--stdin", names=paths)
        found: dict[str, dict[str, str]] = {}
        for path, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
            found.setdefault(path, {})[attribute] = value
        return found

    def is_enabled(self, setting: str) -> bool:
        """Reads a boolean setting whose default is true."""
        return self.run("config", "--type=bool", "--default=true", setting).strip() == "true"

    def nearest_tag(self, glob: str) -> str | None:
        try:
            return self.run(*NEAREST_TAG, glob).strip()
        except NixgenError:
            return None

    def stage(self, paths: Sequence[str]) -> None:
        """Adds `paths` with their contents, since `git stash` fails after --intent-to-add."""
        if paths:
            settings = _INTO_ONE_PACK if len(paths) > _MANY_FILES else ()
            self.run(
                *settings, "update-index", "--add", "-z", "--stdin", names=paths, env=_KEEP_HEAP
            )

    def listed(
        self, *arguments: str, names: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> list[str]:
        """Runs git and splits its NUL-separated output."""
        return self.run(*arguments, names=names, env=env).split("\0")[:-1]

    def run(
        self, *arguments: str, names: Iterable[str] = (), env: Mapping[str, str] | None = None
    ) -> str:
        """Runs git and returns its output. `names` are passed NUL-separated on standard input."""
        inherited = outside_any_repository(os.environ)
        # In a hook of `git commit -a` the real index is locked, so use the one that git passed.
        if Path(index := os.environ.get("GIT_INDEX_FILE", "")).parent == self.top / ".git":
            inherited["GIT_INDEX_FILE"] = index
        result = subprocess.run(
            ["git", "--literal-pathspecs", "-c", "core.ignoreCase=false", *arguments],
            cwd=self.folder,
            env={**inherited, "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
            # Use bytes, since text mode would turn a carriage return in a name into a line feed.
            input=os.fsencode("".join(f"{name}\0" for name in names)),
            capture_output=True,
        )
        if result.returncode:
            report = os.fsdecode(result.stderr).strip()
            way_out = f"If this is a copy of a work tree, remove {self.top / '.git'}."
            raise NixgenError(
                f"git failed in {self.folder}:\n{report}", way_out * ("not a git repo" in report)
            )
        return os.fsdecode(result.stdout)


def _find_top_level(folder: Path) -> Path | None:
    return next(
        (parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), None
    )
