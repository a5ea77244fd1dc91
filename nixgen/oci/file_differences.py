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
from nixgen.oci.layers import entries
from nixgen.oci.places import Image

_MOST_FILES = 20
_MOST_OPENED = 5
_MOST_LINES = 12
_LARGEST_TEXT = 4 << 20
_BLOCK = 4096
_CONTEXT = 24


def file_differences(difference: Difference, old: Contents, new: Contents) -> Iterator[str]:
    if difference.packages is None:
        return
    before, after = old.packages[difference.packages[0]], new.packages[difference.packages[1]]
    unlike = [
        (name, before.get(name), after.get(name))
        for name in before.keys() | after.keys()
        if name not in before or name not in after or before[name].facts != after[name].facts
    ]
    # These two change with the files that they are made from.
    unlike.sort(key=lambda item: (item[0].endswith((".pyc", "/RECORD")), item[0]))
    edited = [(a, b) for _, a, b in unlike[:_MOST_FILES] if a and b and _is_edited(a, b)]
    opened = edited[:_MOST_OPENED]
    with tempfile.TemporaryDirectory() as scratch:
        olds = _extracted(old.image, [a for a, _ in opened], Path(scratch, "old"))
        news = _extracted(new.image, [b for _, b in opened], Path(scratch, "new"))
        for name, a, b in unlike[:_MOST_FILES]:
            yield f"{name or difference.name}: {_change(a, b)}"
            if a and b and (a, b) in opened:
                yield from (f"  {line}" for line in _inside(olds[a.path], news[b.path]))
    if len(unlike) > _MOST_FILES:
        yield f"and {len(unlike) - _MOST_FILES} more files"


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


def _inside(old: Path, new: Path) -> Iterator[str]:
    if max(old.stat().st_size, new.stat().st_size) <= _LARGEST_TEXT:
        texts = [file.read_bytes() for file in (old, new)]
        if not any(b"\0" in text for text in texts):
            a, b = (text.decode(errors="replace").split("\n") for text in texts)
            lines = difflib.unified_diff(a, b, n=0, lineterm="")
            yield from (_shown(line[:160]) for line in itertools.islice(lines, 2, 2 + _MOST_LINES))
            return

    first, blocks, position = None, 0, 0
    with old.open("rb") as one, new.open("rb") as other:
        while any(pair := (one.read(_BLOCK), other.read(_BLOCK))):
            if pair[0] != pair[1]:
                blocks += 1
                if first is None:
                    same = itertools.takewhile(lambda x: x[0] == x[1], zip(*pair, strict=False))
                    first = position + len(list(same))
            position += _BLOCK
        sizes = f"{old.stat().st_size} -> {new.stat().st_size} bytes"
        yield f"{sizes}; {blocks} of its 4 KiB blocks differ, from byte {first} on"
        for sign, stream in (("-", one), ("+", other)):
            stream.seek(max(0, (first or 0) - _CONTEXT))
            yield sign + re.sub("[^ -~]", ".", stream.read(3 * _CONTEXT).decode("latin-1"))


def _shown(line: str) -> str:
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
