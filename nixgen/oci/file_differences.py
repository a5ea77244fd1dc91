"""Which files of a package differ between two images, and what differs in them."""

import difflib
import itertools
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from nixgen.oci.contents import Contents, File
from nixgen.oci.differences import Difference
from nixgen.oci.images import Image
from nixgen.oci.layers import entries

_MAX_FILES = 20
_MAX_DIFFED = 5
_MAX_LINES = 12
_MAX_TEXT_BYTES = 4 << 20
_BLOCK = 4096
_CONTEXT = 24


def file_differences(difference: Difference, old: Contents, new: Contents) -> Iterator[str]:
    if difference.packages is None:
        return
    before, after = old.packages[difference.packages[0]], new.packages[difference.packages[1]]
    differing = [
        (name, before.get(name), after.get(name))
        for name in before.keys() | after.keys()
        if name not in before or name not in after or before[name].facts != after[name].facts
    ]
    # List .pyc and RECORD files last: they only change because their sources did.
    differing.sort(key=lambda item: (item[0].endswith((".pyc", "/RECORD")), item[0]))
    edited = [(a, b) for _, a, b in differing[:_MAX_FILES] if a and b and _is_edited(a, b)]
    diffed = edited[:_MAX_DIFFED]
    with tempfile.TemporaryDirectory() as scratch:
        old_copies = _extracted(old.image, [a for a, _ in diffed], Path(scratch, "old"))
        new_copies = _extracted(new.image, [b for _, b in diffed], Path(scratch, "new"))
        for name, a, b in differing[:_MAX_FILES]:
            yield f"{name or difference.name}: {_change(a, b)}"
            if a and b and (a, b) in diffed:
                yield from (
                    f"  {line}" for line in _content_diff(old_copies[a.path], new_copies[b.path])
                )
    if len(differing) > _MAX_FILES:
        yield f"and {len(differing) - _MAX_FILES} more files"


def _is_edited(old: File, new: File) -> bool:
    return old.kind == new.kind == "file" and old.content != new.content


def _change(old: File | None, new: File | None) -> str:
    if old is None or new is None:
        return "removed" if old else "added"
    if old.kind != new.kind:
        return f"a {old.kind} -> a {new.kind}"
    facts = zip(("mode", "owner", "target"), old.facts[1:], new.facts[1:], strict=True)
    changes = [f"{what} {a} -> {b}" for what, a, b in facts if a != b]
    return ", ".join([*changes[:-1], "other content"] if _is_edited(old, new) else changes)


def _extracted(image: Image, files: Sequence[File], folder: Path) -> dict[str, Path]:
    folder.mkdir()
    copies = {file.path: folder / str(number) for number, file in enumerate(files)}
    for layer in sorted({file.layer for file in files}):
        for path, _, content in entries(image, layer):
            if content and path in copies:
                with copies[path].open("wb") as copy:
                    shutil.copyfileobj(content, copy)
    return copies


def _content_diff(old: Path, new: Path) -> Iterator[str]:
    """Yields a short unified diff for text, or the first differing bytes for binary files."""
    if max(old.stat().st_size, new.stat().st_size) <= _MAX_TEXT_BYTES:
        texts = [file.read_bytes() for file in (old, new)]
        if not any(b"\0" in text for text in texts):
            a, b = (text.decode(errors="replace").split("\n") for text in texts)
            lines = difflib.unified_diff(a, b, n=0, lineterm="")
            yield from (_escaped(line[:160]) for line in itertools.islice(lines, 2, 2 + _MAX_LINES))
            return

    first, blocks, position = None, 0, 0
    with old.open("rb") as old_stream, new.open("rb") as new_stream:
        while any(pair := (old_stream.read(_BLOCK), new_stream.read(_BLOCK))):
            if pair[0] != pair[1]:
                blocks += 1
                if first is None:
                    same = itertools.takewhile(lambda x: x[0] == x[1], zip(*pair, strict=False))
                    first = position + len(list(same))
            position += _BLOCK
        sizes = f"{old.stat().st_size} -> {new.stat().st_size} bytes"
        yield f"{sizes}; {blocks} of its 4 KiB blocks differ, from byte {first} on"
        for sign, stream in (("-", old_stream), ("+", new_stream)):
            stream.seek(max(0, (first or 0) - _CONTEXT))
            yield sign + re.sub("[^ -~]", ".", stream.read(3 * _CONTEXT).decode("latin-1"))


def _escaped(line: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
