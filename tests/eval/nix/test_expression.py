"""Nix reads back the values that nixgen writes, whatever text is in them."""

import json

import pytest

from nixgen.nix.expression import to_nix
from support.nixes import RELEASES
from support.texts import texts


@pytest.mark.parametrize("nix", RELEASES.values(), ids=RELEASES)
def test_nix_reads_back_each_text_as_a_value_and_as_a_name(nix, tmp_path):
    # Whole lines of plain characters are written another way.
    lines = [f"x{text}\n{text}x\n" for text in texts(1, 1000, without="\t\r\x01\x08\x0c\x1b\x7fé")]
    value = {"values": texts(0, 2000) + lines, "names": dict.fromkeys(texts(2, 500), 1)}
    (tmp_path / "value.nix").write_bytes(to_nix(value).encode())
    read = nix.run("eval", "--json", "--file", tmp_path / "value.nix").stdout
    assert json.loads(read, strict=False) == value
