"""The ways to name a Nix store."""

import pytest

from nixgen.nix import folder_of_store


@pytest.mark.parametrize(
    "store", ["/a b", "local?root=/a b", "local:///a%20b", "local://?root=%2Fa%20b"]
)
def test_each_spelling_of_a_relocated_store(store):
    assert str(folder_of_store(store)) == "/a b"
    assert folder_of_store("ssh://host") is folder_of_store("local://") is None
