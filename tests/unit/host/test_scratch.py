"""Scratch folders, and when an abandoned one is removed."""

import os

from nixgen.host.scratch import clear_abandoned, scratch_folder


def test_a_draft_in_use_stays_whatever_its_host_and_age(tmp_path, monkeypatch):
    with scratch_folder(tmp_path) as folder:
        os.utime(folder, (0, 0))
        monkeypatch.setattr("nixgen.host.scratch._own_prefix", lambda: "another host")
        clear_abandoned(tmp_path)
        assert folder.exists()
