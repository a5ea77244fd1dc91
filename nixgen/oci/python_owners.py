"""Which package each file in an image's Python prefix belongs to."""

import csv
import json
import posixpath
import re
from collections.abc import Mapping

from nixgen.overlays.steps.python import conda_contents
from nixgen.overlays.steps.python.place import IMAGE_PREFIX, PACKAGE_LIST

_RECORD = re.compile(rf"({IMAGE_PREFIX}/lib/[^/]+/site-packages)/([^/]+\.dist-info)/RECORD")
_CONDA_CONTENTS = re.compile(rf"{IMAGE_PREFIX / conda_contents.FOLDER}/[^/]+\.json")
_BYTECODE = re.compile(r"__pycache__/([^/]+)\.cpython-\d+\.pyc$")


def describes_owners(path: str) -> bool:
    return path == str(PACKAGE_LIST) or bool(
        _RECORD.fullmatch(path) or _CONDA_CONTENTS.fullmatch(path)
    )


class PythonOwners:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` has the files that `describes_owners` chose. A damaged image may lack some."""
        listed: dict[str, str] = json.loads(texts.get(str(PACKAGE_LIST), "{}"))
        store_paths = {name: path[:32].lower() + path[32:] for name, path in listed.items()}
        self._rest = store_paths.get("", "python-prefix")
        self._by_path: dict[str, str] = {}
        for path, text in texts.items():
            if record := _RECORD.fullmatch(path):
                site, name = record.groups()
                owner = store_paths.get(name, name.removesuffix(".dist-info"))
                for row in filter(None, csv.reader(text.splitlines())):
                    self._by_path[posixpath.normpath(f"{site}/{row[0]}")] = owner
        # A conda package's RECORD, if it has one, lacks its libraries and data.
        for path in filter(_CONDA_CONTENTS.fullmatch, texts):
            contents: conda_contents.Contents = json.loads(texts[path])
            files = [path, *(f"{IMAGE_PREFIX}/{file}" for file in contents["files"])]
            self._by_path |= dict.fromkeys(files, contents["store_name"])

    def of(self, path: str) -> str:
        """The name of the store path that the file came from."""
        return self._by_path.get(_BYTECODE.sub(r"\1.py", path), self._rest)
