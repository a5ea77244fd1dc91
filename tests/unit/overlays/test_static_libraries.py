"""Static libraries come out the same whenever and by whomever they were made."""

import os
import subprocess

from nixgen.overlays.steps.compile.static_libraries import without_stamps

MEMBERS = {"odd.o": "abc", "a-name-of-more-than-sixteen-letters.o": "defg"}


def test_times_are_removed_and_the_members_stay(tmp_path):
    def archive_at(time):
        for name, content in MEMBERS.items():
            (tmp_path / name).write_text(content)
            os.utime(tmp_path / name, (time, time))
        subprocess.run(["ar", "rcU", f"{time}.a", *MEMBERS], cwd=tmp_path, check=True)
        return (tmp_path / f"{time}.a").read_bytes()

    early, late = archive_at(1000), archive_at(2000)
    assert early != late
    assert without_stamps(early) == without_stamps(late)
    (tmp_path / "clean.a").write_bytes(without_stamps(early))
    assert subprocess.check_output(["ar", "p", tmp_path / "clean.a"]) == b"abcdefg"
    assert len(without_stamps(early[:-3])) == len(early) - 3
