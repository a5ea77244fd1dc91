"""One digest, whatever the machine. docs/status.md has the table of what differs."""

from support.examples import recorded_digest, vendored_quickstart
from support.images import Image
from support.nixes import NIX_NEWEST, build_as_ordinary_user, public_folder


def test_the_newest_nix_alone_as_a_sandboxed_user_with_only_the_vendor_folder(project):
    with vendored_quickstart(project) as vendor, public_folder() as home:
        output = build_as_ordinary_user(
            vendor / "project", home, "--cores", "1", nix=NIX_NEWEST, vendor=vendor
        )
        assert Image(output).digest == recorded_digest("quickstart")
