"""Writes the lock, the flake and `nix/` into a project, all or nothing."""

from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path, PurePosixPath

from nixgen.errors import Line, Problems
from nixgen.flake import mirror_list
from nixgen.host import console
from nixgen.host.files import remove_drafts, replace_files
from nixgen.lock import file as lock_file
from nixgen.lock import state
from nixgen.lock.model import Lock
from nixgen.lock.state import HEADER
from nixgen.manifest.local.record import Record
from nixgen.manifest.project import Project

SEED = "nix/seed.tar.xz"
ATTRIBUTES = "nix/.gitattributes"
# Other line ends in a builder would be another digest.
ATTRIBUTES_TEXT = b"* -text linguist-generated\n"
_MIRRORS = mirror_list.FILE_NAME
_BUILDERS = "nix/builders/"


def has_own_flake(root: Path) -> bool:
    """Whether the project has a flake.nix that nixgen did not write."""
    flake = root / "flake.nix"
    return flake.exists() and HEADER.encode() not in flake.read_bytes()


def has_rule_for_local_files(root: Path) -> bool:
    """The builders of the first release take whatever Nix has copied."""
    return f"{_BUILDERS}local-files.nix" in state.read_state(root)[1]


def generated_names(root: Path) -> list[str]:
    return [*state.read_state(root)[1], state.FILE_NAME, _MIRRORS]


def outdated_files(root: Path) -> list[str]:
    """The generated files that are missing, were edited, or were made from another lock."""
    locked, generated = state.read_state(root)
    if locked != state.sha256((root / lock_file.FILE_NAME).read_bytes()):
        return ["nix/"]
    expected = {"flake.nix": "", "flake.lock": ""} | generated
    if has_own_flake(root):
        del expected["flake.nix"], expected["flake.lock"]
    return [
        name
        for name, sha256 in expected.items()
        if not (root / name).is_file() or state.sha256((root / name).read_bytes()) != sha256
    ]


def clear_drafts(root: Path) -> None:
    """Only for whoever holds the project's folder. They would count as the user's files."""
    for names in (lock_file.FILE_NAME, "flake.nix", "flake.lock", "nix/**/*"):
        remove_drafts(root, names)


def renewed_state(project: Project, local: Record, replaced: Mapping[str, bytes]) -> bytes:
    lock = (project.root / lock_file.FILE_NAME).read_bytes()
    hashes = {name: state.sha256(content) for name, content in replaced.items()}
    return state.state_file(project, lock, state.read_state(project.root)[1] | hashes, local)


def refresh_project(project: Project, lock: Lock, local: Record) -> None:
    """For a project that agrees with its lock: renews only what no digest depends on."""
    root = project.root
    files = {state.FILE_NAME: renewed_state(project, local, {})}
    if not mirror_list.is_current(project):
        files[_MIRRORS] = mirror_list.mirror_list(project, lock_file.lock_text(lock))
    _write_changed(root, files)


def restore_project(project: Project, lock: Lock, *, offline: bool) -> bool:
    """Writes again what is missing or edited, if this nixgen would write it as it was."""
    root, recorded = project.root, state.read_state(project.root)[1]
    if not (outdated := outdated_files(root)):
        return True
    files = {
        n: content for n, content in _generated(project, lock, offline).items() if n in outdated
    }
    if any(
        name not in files or state.sha256(files[name]) != recorded.get(name) for name in outdated
    ):
        return False
    _write_changed(root, files)
    return True


def write_project(project: Project, lock: Lock, local: Record, *, offline: bool) -> None:
    root = project.root
    before = state.read_state(root)[1]
    generated = _generated(project, lock, offline)
    if has_own_flake(root):
        way = "`import ./nix { inherit self; }`"
        console.say(f"Left your flake.nix alone. It gets nixgen's outputs from {way}.")
    hashes = {name: state.sha256(content) for name, content in generated.items()}
    text = lock_file.lock_text(lock).encode()
    # The state goes last: until then, Nix and the next lock both see a stale project.
    files = {
        lock_file.FILE_NAME: text,
        **generated,
        _MIRRORS: mirror_list.mirror_list(project, text.decode()),
        state.FILE_NAME: state.state_file(project, text, hashes, local),
    }
    _refuse_to_overwrite(root, {name: files[name] for name in files.keys() - before.keys()})
    _write_changed(root, files)

    for name in before.keys() - files.keys():
        is_inside = name.startswith("nix/") and ".." not in PurePosixPath(name).parts
        file = root / name
        if is_inside and file.is_file() and state.sha256(file.read_bytes()) == before[name]:
            file.unlink()
    if any(name.startswith(_BUILDERS) and hashes.get(name) != old for name, old in before.items()):
        console.warn(
            "this nixgen has newer builders than the project had, so the digest will change"
        )


def _generated(project: Project, lock: Lock, offline: bool) -> dict[str, bytes]:
    # Imported here and below, as a lock that has nothing to do should not wait for jinja2.
    from nixgen.flake.render import flake_files, overlay_files
    from nixgen.flake.seed import seed_archive

    return {
        **dict(_builder_files()),
        **overlay_files(project.manifest, lock),
        ATTRIBUTES: ATTRIBUTES_TEXT,
        SEED: seed_archive(lock.bootstrap.seed, project.logins, offline=offline),
        **({} if has_own_flake(project.root) else flake_files(project.manifest, lock)),
    }


def _builder_files() -> Iterator[tuple[str, bytes]]:
    with resources.as_file(resources.files("nixgen.overlays")) as folder:
        for file in sorted(
            [*folder.glob("*.nix"), *folder.glob("steps/*/*.py"), *folder.glob("selftest/*")]
        ):
            yield _BUILDERS + str(file.relative_to(folder)), file.read_bytes()


def _refuse_to_overwrite(root: Path, files: dict[str, bytes]) -> None:
    """`files` are those that the state does not list, which may be lost or damaged."""

    def is_marked(name: str) -> bool:
        return (root / name).is_file() and HEADER.encode() in (root / name).read_bytes()

    def is_nixgens(name: str) -> bool:
        if name == "flake.lock":
            return is_marked("flake.nix")
        # The others cannot hold the mark, and come with a file that does.
        has_mark = name.endswith(".nix") and not name.startswith(_BUILDERS)
        return name == lock_file.FILE_NAME or is_marked(name if has_mark else "nix/default.nix")

    problems = Problems()
    for name in sorted(name for name in files if (root / name).is_file()):
        if not (is_nixgens(name) or (root / name).read_bytes() == files[name]):
            cause = "nixgen needs this name, but did not write the file"
            problems.add(Line(name), cause, "Move it.")
    problems.raise_any()


def _write_changed(root: Path, files: dict[str, bytes]) -> None:
    replace_files(
        {
            root / name: content
            for name, content in files.items()
            if not (root / name).is_file() or (root / name).read_bytes() != content
        }
    )
