"""Reads an OCI layout without any of nixgen's code."""

import hashlib
import json
import posixpath
import subprocess
import tarfile
from functools import cached_property, lru_cache


# Tests read the same layers again and again. The digest tells a rebuilt blob from the earlier one.
@lru_cache(maxsize=200)
def _entries_in(blob, digest, decompressor):
    entries = []
    with (
        blob.open("rb") as packed,
        subprocess.Popen([decompressor, "-dc"], stdin=packed, stdout=subprocess.PIPE) as process,
        tarfile.open(fileobj=process.stdout, mode="r|") as tar,
    ):
        for member in tar:
            content = member.isfile() and hashlib.sha256(tar.extractfile(member).read())
            path = posixpath.normpath("/" + member.name.lstrip("/"))
            entries.append((path, member, content.hexdigest() if content else member.linkname))
        process.stdout.read()
    return entries


class Image:
    def __init__(self, folder):
        self.folder = folder
        self.digest = (folder / "digest").read_text().strip()
        self.index = json.loads((folder / "index.json").read_bytes())
        self.manifest = json.loads(self.blob(self.digest).read_bytes())
        self.document = json.loads(self.blob(self.manifest["config"]["digest"]).read_bytes())
        self.config = self.document["config"]
        self.env = dict(entry.split("=", 1) for entry in self.config["Env"])

    def blob(self, digest):
        return self.folder / "blobs/sha256" / digest.removeprefix("sha256:")

    @property
    def layers(self):
        """The digest of each layer, by the name that its history entry gives it."""
        names = (entry["created_by"].removeprefix("nixgen: ") for entry in self.document["history"])
        return dict(zip(names, (layer["digest"] for layer in self.manifest["layers"]), strict=True))

    def entries(self):
        for layer in self.manifest["layers"]:
            blob = self.blob(layer["digest"]).resolve()
            yield from _entries_in(blob, layer["digest"], layer["mediaType"].rpartition("+")[2])

    @cached_property
    def files(self):
        """For each path in the image: its type, mode, owner, group, and content or target."""
        return {
            path: (member.type, member.mode, member.uid, member.gid, content)
            for path, member, content in self.entries()
            if path != "/"
        }
