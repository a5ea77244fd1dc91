"""Which file system a path is on."""

import os
from pathlib import Path

from attrs import frozen

# Each type, without the `fuse.` or the version that it may have, and its usual name.
_SHARED = {
    "beegfs": "BeeGFS",
    "ceph": "CephFS",
    "ceph-fuse": "CephFS",
    "cifs": "SMB",
    "glusterfs": "GlusterFS",
    "gpfs": "GPFS",
    "lustre": "Lustre",
    "nfs": "NFS",
    "panfs": "PanFS",
    "smb": "SMB",
    "wekafs": "WekaFS",
}


@frozen
class Mount:
    point: Path
    kind: str
    options: tuple[str, ...] = ()
    device: str = ""

    @property
    def is_shared(self) -> bool:
        """Whether other hosts may have the same files."""
        return self._family in _SHARED

    @property
    def title(self) -> str:
        return _SHARED.get(self._family, self.kind)

    @property
    def _family(self) -> str:
        return self.kind.removeprefix("fuse.").rstrip("34")


def nearest_existing(path: Path) -> Path:
    return next(filter(os.path.exists, (path, *path.parents)))


def mount_of(path: Path) -> Mount:
    """Returns the mount that has `path`, or would have it if it were created."""
    import psutil

    real = nearest_existing(path).resolve()
    mounts = [
        Mount(Path(entry.mountpoint), entry.fstype, tuple(entry.opts.split(",")), entry.device)
        for entry in psutil.disk_partitions(all=True)
        if real.is_relative_to(entry.mountpoint)
    ]
    # The last mount on a folder hides the earlier ones. A chroot lists none for its root.
    return max(reversed(mounts), key=lambda m: len(m.point.parts), default=Mount(Path("/"), "?"))
