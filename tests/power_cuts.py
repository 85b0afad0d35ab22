"""What a disk may hold after a power cut at any sync. Needs failing_disk.cpp preloaded."""

import ctypes
import os
import shutil
import stat
import threading
from contextlib import suppress

import numpy as np

import shoal
from model import apply, contents, history, random_write

SECTOR = 512


class Disk:
    """Only what was synced is sure to last. Each other name, and sector, may be old or new.

    As on a journalling file system, a rename that has removed the old name has made the new one.
    """

    def __init__(self, directory, rng):
        self.directory, self.rng = directory, rng
        self.names, self.bytes = {}, {}  # What is durable: inodes by name, and contents by inode.
        self.held = {}  # An open file keeps its inode's number from being used again.

    def listing(self):
        names = {}
        for path in self.directory.iterdir():
            with suppress(FileNotFoundError):
                file = os.open(path, os.O_RDONLY)
                inode = names[path.name] = os.fstat(file).st_ino
                if self.held.setdefault(inode, file) != file:
                    os.close(file)
        return names

    def read(self, inode):
        return os.pread(self.held[inode], os.fstat(self.held[inode]).st_size, 0)

    def sync(self, file):
        about, names = os.fstat(file), self.listing()
        if not stat.S_ISDIR(about.st_mode):
            self.bytes[about.st_ino] = self.read(about.st_ino)
        elif about.st_ino == self.directory.stat().st_ino:
            self.names = names

    def after_a_cut(self):
        now = self.listing()
        names = {
            name: (now if self.rng.random() < 0.5 else self.names).get(name)
            for name in sorted(now.keys() | self.names.keys())
        }
        lost = set(self.names.values()) - set(names.values())
        names |= {name: inode for name, inode in now.items() if inode in lost}
        return {
            name: self.torn(self.bytes.get(inode, b""), self.read(inode))
            for name, inode in names.items()
            if inode
        }

    def torn(self, old, new):
        low, high = sorted((len(old), len(new)))
        size = self.rng.choice([low, high, high, self.rng.integers(low, high + 1)])
        lost = self.rng.choice([0, 0.1, 0.5, 1])
        old, new = (bytes.ljust(high, b"\0") for bytes in (old, new))
        sectors = (
            (old if self.rng.random() < lost else new)[at : at + SECTOR]
            for at in range(0, size, SECTOR)
        )
        return new[:size] if old == new else b"".join(sectors)[:size]

    def close(self):
        for file in self.held.values():
            os.close(file)


def cuts_of_a_run(directory, seed, writes):
    """Each cut's files, with the version and the tags that had been acknowledged."""
    directory.mkdir()
    disk, cuts, lock = Disk(directory, np.random.default_rng(seed)), [], threading.Lock()
    version, tags = 0, {}

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def watch(file):
        with lock:
            cuts.append((disk.after_a_cut(), version, dict(tags)))
            disk.sync(file)

    ctypes.CDLL(None).before_each_sync(watch)
    graph = shoal.open(directory)
    for number in range(writes):
        version = apply(graph, random_write(seed, number, "dense"))
        if number % 11 == 7:
            graph.compact()
        if number % 13 == 4:
            tags[f"at {number}"] = graph.tag(f"at {number}")
        if number % 13 == 12:
            graph.untag(tags.popitem()[0])
        if number % 17 == 9:
            graph.close()
            graph = shoal.open(directory)
    graph.close()
    ctypes.CDLL(None).before_each_sync(None)
    disk.close()
    return cuts


def check_cuts(folder, count, writes=40):
    """Returns how many cuts it checked, and in how many the write in flight had lasted."""
    checked = lasted = seed = 0
    while checked < count:
        expected = history(seed := seed + 1, "dense", writes)
        for files, acknowledged, tags in cuts_of_a_run(folder / "live", seed, writes):
            (image := folder / "image").mkdir()
            for name, bytes in files.items():
                (image / name).write_bytes(bytes)
            seen = set()
            for readonly in (True, False) if "manifest" in files else (False,):
                with shoal.open(image, readonly=readonly) as graph:
                    seen.add(version := graph.info()["version"])
                    assert version - acknowledged in (0, 1), (seed, acknowledged, version)
                    assert version < 2 or contents(graph) == expected[version], (seed, version)
                    assert tags.items() <= graph.tags().items(), (seed, version)
                    for name in graph.tags() if readonly else ():
                        assert contents(graph.snapshot(name)) == expected[graph.tags()[name]]
            assert len(seen) == 1
            checked, lasted = checked + 1, lasted + version - acknowledged
            shutil.rmtree(image)
        shutil.rmtree(folder / "live")
    return checked, lasted
