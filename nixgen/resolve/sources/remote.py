"""Pinning git revisions and downloads by hash, and opening them to look inside."""

import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import frozen

from nixgen.errors import NixgenError, Place, refusal
from nixgen.host import console
from nixgen.host.files import cache_folder, exclusive
from nixgen.host.scratch import scratch_folder
from nixgen.lock.model import Source
from nixgen.manifest.local.git import NEAREST_TAG
from nixgen.net import timeouts
from nixgen.net.credentials import Logins
from nixgen.net.download import DownloadError, download, for_another_client
from nixgen.net.failures import way_out_for_git
from nixgen.nix.nar import nar_sha256
from nixgen.overlays.steps.lib.archives import unpack
from nixgen.overlays.steps.lib.fetch_git import checkout, git
from nixgen.overlays.steps.lib.step import BuildError
from nixgen.resolve.sources.pages import is_unexpected_page
from nixgen.values.addresses import without_login
from nixgen.values.variables import VariableError

NO_SUCH_REV = "Check the address, and that `rev` is a commit, tag or branch there."


@frozen
class Sources:
    exclude_newer: str | None
    offline: bool
    logins: Logins

    def pin_file(self, url: str, place: Place, kept: Source | None = None) -> Source:
        if kept and (kept.url, kept.commit) == (url, None):
            return kept
        try:
            file = download(url, offline=self.offline, logins=self.logins)
        except (DownloadError, VariableError) as error:
            raise refusal(place, error.cause, error.way_out) from None
        saved_as = place[2] if isinstance(place, tuple) and place[:2] == ("image", "files") else ""
        if is_unexpected_page(file, url, str(saved_as)):
            raise refusal(
                place,
                f"{url} answers with a web page, such as one to sign in, and not with the file",
                "Give the address of the file itself, and its host a login in ~/.netrc.",
            )
        return Source(url=url, sha256=file.name, size=file.stat().st_size)

    def pin_git(
        self, url: str, rev: str | None, place: Place, kept: Source | None = None
    ) -> Source:
        if kept and kept.commit and (kept.url, kept.rev) == (url, rev):
            return kept
        try:
            commit = self._commit_of(url, rev or "HEAD")
            tree = self.tree(url, commit)
        except VariableError as error:
            raise refusal(place, error.cause, error.way_out) from None
        except BuildError as error:
            cause = f"cannot get {rev or 'the default branch'} from {url}: {error}"
            raise refusal(place, cause, way_out_for_git(str(error), NO_SUCH_REV)) from None
        return Source(url=url, rev=rev, commit=commit, sha256=nar_sha256(tree))

    def require_path(self, source: Source, path: str, place: Place) -> None:
        assert source.commit is not None
        try:
            exists = (self.tree(source.url, source.commit) / path).exists()
        except BuildError as error:
            way_out = way_out_for_git(str(error), "Check `git`.")
            raise refusal(place, f"cannot open {source.url}: {error}", way_out) from None
        if not exists:
            raise refusal(place, f"commit {source.commit[:12]} has no {path}", "Correct the path.")

    @contextmanager
    def opened(self, source: Source, place: Place) -> Iterator[Path]:
        """A temporary copy of the source's tree, which the caller may write in."""
        with tempfile.TemporaryDirectory() as scratch:
            try:
                if source.commit:
                    tree = Path(scratch, "source")
                    shutil.copytree(self.tree(source.url, source.commit), tree, symlinks=True)
                else:
                    archive = download(
                        source.url, source.sha256, offline=self.offline, logins=self.logins
                    )
                    tree = unpack(archive, Path(scratch))
            except BuildError as error:
                cause = f"cannot open {source.url}: {error}"
                way_out = way_out_for_git(str(error), "Name a source archive or a repository.")
                raise refusal(place, cause, way_out) from None
            yield tree

    def _commit_of(self, url: str, rev: str) -> str:
        if re.fullmatch("[0-9a-f]{40}", rev):
            return rev
        address = self._for_git(url)
        with (
            tempfile.TemporaryDirectory() as scratch,
            console.working(f"Looking up {rev} in {url}"),
        ):
            folder, env = Path(scratch), os.environ | timeouts.for_git_and_uv()
            tags = [f"refs/tags/{rev}^{{}}", f"refs/tags/{rev}"]
            branches = [f"refs/heads/{rev}", rev]
            listing = git(folder, "ls-remote", "--", address, *tags, *branches, env=env)
            refs = {name: commit for commit, name in map(str.split, listing.splitlines())}
            for name in tags if self.exclude_newer else tags + branches:
                if name in refs:
                    return refs[name]

            # A short commit, or a branch as of the day in exclude-newer, needs the history.
            git(folder, "clone", "--bare", "--filter=tree:0", "--", address, ".", env=env)
            dated = [f"--before={self.exclude_newer}"] if refs else []
            commit = git(folder, "rev-list", "-1", "--first-parent", *dated, rev, "--", env=env)
        if not commit:
            raise BuildError("it has no commit before the day in exclude-newer")
        return commit

    def nearest_tag(self, source: Source, glob: str) -> str | None:
        """The newest tag that matches `glob` in the history of the source's commit."""
        assert source.commit is not None
        address, env = self._for_git(source.url), os.environ | timeouts.for_git_and_uv()
        with (
            tempfile.TemporaryDirectory() as scratch,
            console.working(f"Reading the tags of {source.url}"),
        ):
            folder = Path(scratch)
            try:
                git(folder, "clone", "--bare", "--filter=tree:0", "--", address, ".", env=env)
            except BuildError as error:
                cause = f"cannot read the tags of {source.url}: {error}"
                raise NixgenError(cause, way_out_for_git(str(error), timeouts.WAY_OUT)) from None
            try:
                return git(folder, *NEAREST_TAG, glob, source.commit, env=env)
            except BuildError:
                return None

    def tree(self, url: str, commit: str) -> Path:
        """The files of a commit, in nixgen's cache."""
        folder = cache_folder("git")
        # The URL is part of the key, so that no project gets a commit from another's repository.
        tree = folder / f"{commit}-{hashlib.sha256(without_login(url).encode()).hexdigest()[:16]}"
        with exclusive(folder):
            if not tree.exists():
                address = self._for_git(url)
                with scratch_folder(folder) as scratch:
                    with console.working(f"Fetching {commit[:12]} from {url}"):
                        env = os.environ | timeouts.for_git_and_uv()
                        checkout(address, commit, (scratch / "tree"), env)
                    (scratch / "tree").rename(tree)
        return tree

    def _for_git(self, url: str) -> str:
        if self.offline:
            raise NixgenError(f"{url} is not in the cache", "Lock without --offline.")
        if not shutil.which("git"):
            raise NixgenError(f"locking {url} needs git", "Install git.")
        return for_another_client(url, self.logins, "/info/refs", offline=False)
