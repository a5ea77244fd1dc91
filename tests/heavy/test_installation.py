"""nixgen as pip installs it from a git address."""

from support.installation import quickstart_digest_with


def test_nixgen_installed_from_git_does_the_same_job(clone, saxpy, tmp_path):
    assert quickstart_digest_with(f"git+file://{clone}", tmp_path) == saxpy.build_image().digest
