"""Podman, with storage of its own and no network."""

import subprocess


class Podman:
    def __init__(self, folder):
        self.folder = folder
        self.command = ["podman", "--runtime", "runc", "--root", folder / "storage"]
        self._loaded = {}

    def run(self, image, *command, options=(), status=0):
        """Runs `command` in the image, or the image's own command; returns its output."""
        limits = ["--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"]
        result = subprocess.run(
            [
                *self.command,
                "run",
                "--rm",
                "--network=none",
                *limits,
                *options,
                self._load(image),
                *command,
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert result.returncode == status, result.stdout
        return result.stdout.strip()

    def shell(self, image, script, **arguments):
        return self.run(image, "bash", "-euo", "pipefail", "-c", script, **arguments)

    def _load(self, image):
        if image.digest not in self._loaded:
            # Podman makes a name of the path, and takes only some characters in one.
            link = self.folder / f"image{len(self._loaded)}"
            link.symlink_to(image.folder)
            pulled = subprocess.run(
                [*self.command, "pull", "--quiet", f"oci:{link.name}"],
                cwd=self.folder,
                capture_output=True,
                text=True,
            )
            assert pulled.returncode == 0, pulled.stderr
            self._loaded[image.digest] = pulled.stdout.strip()
        return self._loaded[image.digest]
