"""Measures and removes what a run has written."""

import shutil
from pathlib import Path

Snapshot = set[tuple[int, int, int]]


def remove(path: Path) -> None:
    """Removes a file or a tree, if it is there."""
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def below(path: Path) -> list[Path]:
    """A file itself, or else every file below a folder."""
    return [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())


def snapshot(path: Path) -> Snapshot:
    """The inode, modification time and size of each file."""
    return {(stat.st_ino, stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, below(path))}


def size(path: Path, since: Snapshot | None = None) -> int:
    """The bytes in a file or a tree, or only in those files that differ from a snapshot."""
    return sum(length for _, _, length in snapshot(path) - (since or set()))
