#!/usr/bin/env python3
"""Packs an installation as a tarball and as a wheel. It is also the build backend that pip calls.

    keel_dist.py PREFIX FOLDER
"""
from __future__ import annotations

import base64
import hashlib
import os
import platform
import shlex
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

METADATA = """Metadata-Version: 2.4
Name: keel-mpi
Version: {version}
Summary: An MPI-5.0 library that also runs programs built for MPICH, Intel MPI and Open MPI
License-Expression: MIT OR Apache-2.0
"""
WHEEL = "Wheel-Version: 1.0\nGenerator: keel_dist\nRoot-Is-Purelib: false\nTag: {tag}\n"


def version_of(prefix: Path) -> str:
    return subprocess.check_output([prefix / "bin/mpiexec", "--version"], text=True).split()[-1]


def write_tarball(prefix: Path, folder: Path) -> Path:
    def owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
        member.uid, member.gid, member.uname, member.gname = 0, 0, "root", "root"
        return member

    name = f"keel-mpi-{version_of(prefix)}-linux-{platform.machine()}"
    with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=6) as tarball:
        tarball.add(prefix, name, filter=owned_by_root)
    return folder / f"{name}.tar.gz"


def alias(place: Path, library: Path) -> bytes:
    """An empty library for `place` that needs the real one. A copy would give a process two MPIs."""
    with tempfile.TemporaryDirectory() as scratch:
        link = [*shlex.split(os.environ.get("CC", "cc")), "-shared", "-nostdlib", "-xc", os.devnull, "-xnone"]
        # It names the real one by a path, since the two may have one name. The linker takes that from a soname.
        way = os.path.relpath(library, place.parent)
        subprocess.run([*link, f"-Wl,-soname,$ORIGIN/{way}", "-o", f"{scratch}/model"], check=True)
        subprocess.run([*link, "-Wl,--no-as-needed", f"{scratch}/model", "-o", f"{scratch}/alias"], check=True)
        return Path(scratch, "alias").read_bytes()


def wheel_files(prefix: Path) -> Iterator[tuple[Path, bytes, int]]:
    """The path, contents and mode of each file. A wheel can hold no symbolic link."""
    lib = prefix / "lib"
    for path in sorted(prefix.rglob("*")):
        # mpi4py's wheel tries libmpi.so first, and has no extension for the standard ABI.
        if path.is_dir() or path == lib / "libmpi.so":
            continue
        if not path.is_symlink() or lib not in path.parents:
            contents = path.read_bytes()
        elif path.parent != lib / "keel":
            contents = f"INPUT({path.readlink()})\n".encode()  # Only the linker reads these names.
        else:
            contents = alias(path, path.resolve())
        yield path, contents, path.stat().st_mode
    # This is where mpi4py looks, also in a program that mpiexec did not start.
    yield lib / "libmpi.so.12", alias(lib / "libmpi.so.12", lib / "keel/libmpi.so.12"), 0o100755


def write_wheel(prefix: Path, folder: Path) -> Path:
    version, tag = version_of(prefix), f"py3-none-linux_{platform.machine()}"
    name = f"keel_mpi-{version}"
    record = []
    with zipfile.ZipFile(folder / f"{name}-{tag}.whl", "w") as wheel:
        def add(path: str, contents: bytes, mode: int = 0o100644) -> None:
            entry = zipfile.ZipInfo(path)
            entry.external_attr = mode << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=").decode()
            record.append(f"{path},sha256={digest},{len(contents)}\n")

        for path, contents, mode in wheel_files(prefix):
            add(f"{name}.data/data/{path.relative_to(prefix)}", contents, mode)
        add(f"{name}.dist-info/METADATA", METADATA.format(version=version).encode())
        add(f"{name}.dist-info/WHEEL", WHEEL.format(tag=tag).encode())
        add(f"{name}.dist-info/RECORD", "".join([*record, f"{name}.dist-info/RECORD,,\n"]).encode())
    return folder / f"{name}-{tag}.whl"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    """The hook of PEP 517, which runs in the root of the source tree."""
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["make", "install", "DESTDIR=", f"PREFIX={prefix}"], check=True)
        return write_wheel(Path(prefix).resolve(), Path(wheel_directory)).name


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    tree, destination = (Path(argument).resolve() for argument in sys.argv[1:])
    destination.mkdir(parents=True, exist_ok=True)
    print(write_tarball(tree, destination), write_wheel(tree, destination), sep="\n")
