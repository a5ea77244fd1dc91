import hashlib
import os

from nixgen.host import digests
from nixgen.host.files import cache_root


def test_a_remembered_digest_does_not_outlast_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "_WORTH_REMEMBERING", 0)
    monkeypatch.setattr(digests, "_CLOCK_STEP_NS", -(10**9))
    file = tmp_path / "large.whl"
    file.write_bytes(b"one")
    assert digests.sha256_of(file) == hashlib.sha256(b"one").hexdigest()
    (record,) = (cache_root() / "digests").iterdir()
    record.write_text(record.read_text()[:-64] + "f" * 64)
    assert digests.sha256_of(file) == "f" * 64

    before = file.stat()
    while file.stat().st_ctime_ns == before.st_ctime_ns:
        file.write_bytes(b"two")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.sha256_of(file) == hashlib.sha256(b"two").hexdigest()
