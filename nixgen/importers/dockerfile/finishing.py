"""Completes the draft after the last stage: builds, files, the user and the defaults."""

from packaging.requirements import Requirement

from nixgen.errors import Problems
from nixgen.importers.dockerfile import secrets
from nixgen.importers.dockerfile.libraries import add_library
from nixgen.importers.dockerfile.requirements import TORCH_PACKAGES
from nixgen.importers.dockerfile.stage import Item, Stage, is_within
from nixgen.importers.dockerfile.variables import drop_replaced_folders
from nixgen.manifest.model import Python
from nixgen.manifest.python.requirements import gather_requirements

_DEFAULT_UID = 1000


def finish(stage: Stage) -> None:
    _add_user(stage)
    for item in stage.items:
        if item.build and not item.is_package:
            add_library(stage, item)
        else:
            _add_file(stage, item)
    _add_fallbacks(stage)
    drop_replaced_folders(stage)
    _settle_ssh(stage)
    _ask_for_archs(stage)


def _add_user(stage: Stage) -> None:
    by_uid = {str(uid or _DEFAULT_UID): name for name, (uid, _) in stage.accounts.items()}
    stage.user = by_uid.get(stage.user, stage.user)
    if stage.user_step and stage.user not in ("root", "0"):
        uid, steps = stage.accounts.get(stage.user, (None, []))
        if stage.user.isdecimal() and len(stage.user) < 10:
            uid, stage.user = int(stage.user), "user"
        table = {"name": stage.user, "uid": uid or _DEFAULT_UID}
        stage.draft.set(("image", "user"), table, *steps, stage.user_step)
    for name, (_, steps) in stage.accounts.items():
        for step in steps if name != stage.user else ():
            step.leave("the only user that a manifest adds is the one that the image runs as")


def _add_file(stage: Stage, item: Item) -> None:
    is_download = "url" in item.origin or "git" in item.origin
    reason = None
    text = " ".join(map(str, item.origin.values()))
    is_key = secrets.is_secret_file(item.place) and "directory" not in item.origin
    is_key |= bool(item.origin.get("text")) and secrets.is_named_for_secret(item.place)
    if is_key or secrets.holds_secret(text) or secrets.without_credentials(text) != text:
        reason = secrets.REASON
    elif is_download and not item.is_package and (item.unpacked or not item.kept):
        parts = (other for other in stage.items if other.kept and "subdirectory" in other.origin)
        if not any(part.steps[0] is item.steps[0] for part in parts):
            reason = "nothing that is carried over builds or installs this download"
    elif item.kept and not item.unpacked and not _is_implied(stage, item):
        attributes = dict(item.attributes)
        user = stage.draft.get("image", "user")
        if (owner := attributes.pop("owner", "root")) not in ("root", "0"):
            attributes["owner"] = user["name"] if user and owner == str(user["uid"]) else owner
        table = item.origin | attributes
        value = table["path"] if table.keys() == {"path"} else table
        _leave_covered_tree(stage, item)
        stage.draft.set(("image", "files", item.place), value, *item.steps)
        for edit in item.edits:
            edit.step.leave(f"the copy at {item.place} in the image is not edited")
    for step in item.steps if reason else ():
        step.leave(str(reason))


def _leave_covered_tree(stage: Stage, item: Item) -> None:
    """Handles a clone and a copy in one folder, which Docker merges and image.files cannot."""
    for other in stage.items[: stage.items.index(item)]:
        trees = [
            tree for tree in (item, other) if tree.kept and tree.origin.keys() & {"git", "path"}
        ]
        if other.place == item.place and len(trees) == 2 and any("git" in t.origin for t in trees):
            other.steps[0].leave(f"a later line puts another tree at {item.place}")


def _is_implied(stage: Stage, item: Item) -> bool:
    """Returns whether an empty folder needs no entry: it exists anyway, or was only for a build."""
    if "directory" not in item.origin:
        return False
    inner = [
        other for other in stage.items if other is not item and is_within(other.place, item.place)
    ]
    is_covered = any(
        other.place == item.place and "directory" not in other.origin for other in inner
    )
    if is_covered or (not item.attributes and (inner or is_within(stage.folder, item.place))):
        for step in item.steps:
            step.needless("nixgen makes the folders that its files and builds need")
        return True
    return False


def _add_fallbacks(stage: Stage) -> None:
    draft, required = stage.draft, _required(stage)
    for path, entry in stage.fallbacks.entries.items():
        if path[0] == "cuda" and "torch" in required:
            for step in entry.steps:
                step.needless("torch's wheels bring their own CUDA libraries")
        elif path[0] != "python" or draft.under("python"):
            draft.entries.setdefault(path, entry)
    if index := draft.get("python", "indexes", "torch"):
        served = [name for name in TORCH_PACKAGES if name in required or name == "torch"]
        steps = draft.entries["python", "indexes", "torch"].steps
        draft.add(("python", "indexes"), index | {"packages": served}, *steps, name="torch")


def _required(stage: Stage) -> set[str]:
    def listed(key: str) -> tuple[str, ...]:
        return tuple(entry.value for entry in stage.draft.under("python", key).values())

    in_files = gather_requirements(
        stage.root, Python(requirements=listed("requirements")), Problems()
    )
    return {
        *(w.name for w in in_files.packages),
        *(Requirement(t).name for t in listed("packages")),
    }


def _settle_ssh(stage: Stage) -> None:
    draft, entries = stage.draft, stage.draft.under("image", "ssh")
    if not entries:
        return
    # image.ssh brings the client too.
    servers = draft.remove("image", "ssh", "enable")
    steps = [step for entry in servers for step in entry.steps]
    steps += [
        step for entry in draft.remove("system", "packages", "openssh") for step in entry.steps
    ]
    draft.set(("image", "ssh"), {} if draft.under("image", "ssh") else True, *steps)
    if not servers:
        next(iter(entries.values())).steps[0].differs("image.ssh also brings a server, and pdsh")


def _ask_for_archs(stage: Stage) -> None:
    if stage.draft.under("cuda") and not stage.draft.under("cuda", "archs"):
        for path, entry in stage.draft.entries.items():
            if path in (("nccl",), ("nccl-tests",)) or path[:2] == ("python", "extensions"):
                entry.steps[-1].differs("the Dockerfile names no GPU: set cuda.archs for kernels")
