"""Detects secrets and broken links. nixgen uses this too, before a file reaches git or Nix."""

import os
import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from ..lib.trees import link_text

_HEAD_BYTES = 32768
_MOST_LINKS = 40

_SECRET_NAME = re.compile(
    r"""(?x)(?:
      \.env(?:[._-](?!.*(?:example|sample|template|tmpl|dist|defaults|schema))[^/]*)?
    | [._]netrc | \.git-credentials | \.pgpass | \.pypirc | \.s3cfg | \.boto | kaggle\.json
    | id_(?:rsa|dsa|ecdsa|ed25519) | [^/]*\.(?:p12|pfx)
    )"""
)
_SECRET_PLACE = re.compile(
    r"/(?:\.(?:aws|gnupg|config/gcloud)/|\.kube/config$|\.docker/config\.json$"
    r"|\.azure/(?:msal_token_cache|accessTokens|service_principal_entries)\."
    r"|\.?huggingface/(?:token|stored_tokens)$)"
)
# Source code that merely mentions such a header must not match.
_PRIVATE_KEY = re.compile(
    rb"\A\s*-----BEGIN [A-Z ]*PRIVATE KEY|\APuTTY-User-Key-File"
    rb"|PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]|[\w-]+: .*\n)+[A-Za-z0-9+/]{60}"
)
# These files are usually harmless, so their content decides.
_SETTINGS = (".env", ".envrc", ".npmrc", ".condarc", ".gitmodules", "pip.conf", "uv.toml")
_SECRET_SETTING = re.compile(
    rb"(?i)(?:token|secret|password|_key|_auth)=[\"']?[\w/+-]{8}|://[^/\s:@$]+:[^/\s@$]+@"
)


def head_of(file: str | Path) -> bytes:
    descriptor = os.open(file, os.O_RDONLY)
    try:
        return os.read(descriptor, _HEAD_BYTES)
    finally:
        os.close(descriptor)


def is_secret(name: str, head: bytes) -> bool:
    if name.endswith(("~", ".swp", ".swo", ".bak")):
        # An editor's copy of the file.
        name = re.sub(r"\.(\.[^/]*)\.sw.$|\.sw.$|~$|\.bak$", r"\1", name)
    return bool(
        _SECRET_NAME.fullmatch(name.rpartition("/")[2])
        or _SECRET_PLACE.search(f"/{name}")
        or ((b"PRIVATE KEY" in head or head.startswith(b"PuTTY")) and _PRIVATE_KEY.search(head))
        or (name.endswith(_SETTINGS) and _SECRET_SETTING.search(head))
    )


def has_crlf(head: bytes) -> bool:
    return b"\r\n" in head and b"\0" not in head


def leads_somewhere(path: str, entry_at: Callable[[str], str | bool]) -> bool:
    """Whether `path` exists once its links are followed.

    `entry_at` returns a link's target, or else whether anything is at that absolute path.
    """
    reached, waiting, followed = "/", path.split("/"), 0
    while waiting and followed <= _MOST_LINKS:
        place = posixpath.normpath(posixpath.join(reached, waiting.pop(0)))
        entry = place == "/" or entry_at(place)
        if isinstance(entry, str):
            reached = "/" if entry.startswith("/") else reached
            waiting[:0], followed = entry.split("/"), followed + 1
        elif entry:
            reached = place
        else:
            return False
    return not waiting


def entry_on_disk(path: str | Path) -> str | bool:
    return link_text(path) if Path(path).is_symlink() else Path(path).exists()
