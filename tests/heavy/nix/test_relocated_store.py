"""A build in a store outside /nix."""

from support.nixes import NIX_2_26, public_folder


def test_result_opens_on_the_host_with_a_relocated_store(minimal, tmp_path):
    digest, moved = minimal.image.digest, minimal.copy_to(tmp_path / "moved")
    with public_folder() as store:
        result = moved.nixgen("build", NIXGEN_STORE=store)
        assert result.stdout == f"{digest}\n"
        assert "without a sandbox" not in result.stderr
        assert moved.image.folder.is_relative_to(store)
        assert "/etc/passwd" in moved.image.files
        # This host's own store has the same paths, so ask where one really is.
        script = 'test "$BASH" -ef "$0$BASH"'
        chosen = {"NIXGEN_STORE": store, "NIXGEN_NIX": NIX_2_26.program}
        moved.nixgen("run", "bash", "-c", script, store, **chosen)
    assert moved.nixgen("build").stdout == f"{digest}\n"
    assert moved.image.folder.is_relative_to("/nix/store")
