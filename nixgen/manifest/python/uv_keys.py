"""The keys of `[tool.uv]` and uv.toml, grouped by effect. Any key not listed here is rejected."""

HARMLESS = (
    # How uv runs, fetches and links.
    *("required-version", "preview", "preview-features", "managed", "package", "audit"),
    *("cache-dir", "cache-keys", "no-cache", "offline", "link-mode", "compile-bytecode"),
    *("native-tls", "system-certs", "allow-insecure-host", "keyring-provider"),
    *("http-proxy", "https-proxy", "no-proxy"),
    *("concurrent-downloads", "concurrent-builds", "concurrent-installs"),
    *("python-preference", "python-downloads", "python-downloads-json-url"),
    *("python-install-mirror", "pypy-install-mirror"),
    *("reinstall", "reinstall-package", "upgrade", "upgrade-package"),
    # For other commands, and for uv's build backend, which reads its table itself.
    *("publish-url", "trusted-publishing", "check-url", "add-bounds", "build-backend"),
    # These only affect uv.lock, which uv itself compares with them.
    *("conflicts", "environments", "required-environments", "dependency-groups"),
)
HARMLESS_FOR_PIP = (
    *("system", "break-system-packages", "strict", "output-file", "universal", "generate-hashes"),
    *("no-header", "no-annotate", "annotation-style", "custom-compile-command", "no-strip-extras"),
    *("no-strip-markers", "emit-index-url", "emit-find-links", "emit-build-options"),
    *("emit-marker-expression", "emit-index-annotation", "verify-hashes"),
)
CHECKED_ELSEWHERE = ("sources", "no-sources", "workspace", "default-groups", "dev-dependencies")
INDEXES = ("index", "index-url", "extra-index-url", "find-links")
OVERRIDES, CONSTRAINTS, EXCLUDES = LIMITS = (
    "override-dependencies",
    "constraint-dependencies",
    "exclude-dependencies",
)
VERSION_SELECTION = (
    *("resolution", "prerelease", "prerelease-package", "fork-strategy", "index-strategy"),
    *("exclude-newer", "exclude-newer-package"),
)
PER_PACKAGE = (
    *("no-build-isolation-package", "extra-build-dependencies", "extra-build-variables"),
    *("config-settings-package", "no-binary-package", "no-build-package", "dependency-metadata"),
)
OF_A_PROJECT = (
    *(*HARMLESS, *CHECKED_ELSEWHERE, *INDEXES, *LIMITS, *VERSION_SELECTION, *PER_PACKAGE),
    *("no-index", "no-sources-package", "no-build-isolation", "no-binary", "no-build"),
    *("config-settings", "build-constraint-dependencies"),
    # These are for `uv pip` alone.
    *("pip", "torch-backend"),
)
"""All that `python.project` may have."""
SUPPORTED_VALUES = {
    "resolution": ("highest",),
    "prerelease": ("if-necessary", "if-necessary-or-explicit"),
    "fork-strategy": ("requires-python",),
    "index-strategy": ("first-index",),
}
