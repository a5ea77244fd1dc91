"""Downloads a file from the first address that has it. Nix's own fetcher takes only one."""

import hashlib
import http.client
import os
import shutil
import ssl
import sys
import urllib.request
from pathlib import Path

from .step import BuildError, run_step

_SILENT_SECONDS = 60
_ROUNDS = 3


def main(out: Path, urls: list[str], sha256: str) -> None:
    bundles = [
        os.environ.get("NIX_SSL_CERT_FILE", ""),
        "/etc/ssl/certs/ca-certificates.crt",
        f"{sys.prefix}/ssl/cacert.pem",
    ]
    tls = ssl.create_default_context(cafile=next(filter(os.path.exists, bundles)))
    failures: dict[str, object] = {}
    broken_off = urls
    for _ in range(_ROUNDS):
        waiting, broken_off = broken_off, []
        for url in waiting:
            try:
                if (found := _download(url, out, tls)) == sha256:
                    return
                failures[url] = f"its SHA-256 is {found}, not {sha256}"
            except (OSError, http.client.HTTPException) as error:
                failures[url] = error
                status = getattr(error, "code", None)
                if status is None or status == 429 or status >= 500:
                    broken_off.append(url)
    causes = "".join(f"\n  {url}: {cause}" for url, cause in failures.items())
    raise BuildError(f"no mirror gave this file:{causes}\nName one that has it in [mirrors].")


def _download(url: str, target: Path, tls: ssl.SSLContext) -> str:
    with (
        urllib.request.urlopen(url, timeout=_SILENT_SECONDS, context=tls) as body,
        target.open("w+b") as file,
    ):
        shutil.copyfileobj(body, file)
        if getattr(body, "length", None):
            raise ConnectionError("the answer was cut off")
        file.seek(0)
        return hashlib.file_digest(file, "sha256").hexdigest()


if __name__ == "__main__":
    run_step(main)
