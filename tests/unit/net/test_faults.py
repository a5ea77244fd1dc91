"""Downloads from servers that fail."""

import pytest

from nixgen.net.download import DownloadError, download
from support.faults import FAULTS, with_each_fault

pytestmark = pytest.mark.usefixtures("short_timeout")


def test_a_download_is_tried_three_times_and_other_bytes_are_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def attempt(fault, url, asked):
        with pytest.raises(DownloadError, match=f"cannot download {url}/six.whl: "):
            download(f"{url}/six.whl", "0" * 64)
        assert len(asked) == (1 if fault == "other bytes" else 3)

    with_each_fault(attempt)
    assert not any(path.is_file() for path in tmp_path.rglob("*"))


def test_a_download_that_fails_once_is_taken_whole_the_second_time():
    def attempt(_fault, url, asked):
        assert download(f"{url}/six.whl").read_bytes() == b"other bytes"
        assert len(asked) == 2

    with_each_fault(attempt, FAULTS[:-1], times=1)
