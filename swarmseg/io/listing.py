"""The files in a folder or a zip, behind one interface."""

import itertools
import os
import shutil
import tempfile
import weakref
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from swarmseg.errors import InputError
from swarmseg.io.formats import ZARR_METADATA, is_zarr_store
from swarmseg.io.limits import MAX_FILES, check_decoded
from swarmseg.io.options import Options

Name = PurePosixPath
"""A file's place within the folder or zip."""
_DEFLATE64 = 9


def _is_hidden(part: str) -> bool:
    return (part.startswith(".") and part not in ZARR_METADATA) or part == "__MACOSX"


class Folder:
    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options

    def names(self) -> list[Name]:
        """All files at any depth, without those that systems hide."""
        found = list(itertools.islice(self._walk(), MAX_FILES + 1))
        if len(found) > MAX_FILES:
            raise InputError(f"{self.path.name} holds over {MAX_FILES:,} files; pass the folder of one scan.")
        return sorted(name for name in found if not any(map(_is_hidden, name.parts)))

    def open(self, name: Name) -> IO[bytes]:
        return self.on_disk(name).open("rb")

    def size(self, name: Name) -> int:
        return self.on_disk(name).stat().st_size

    def content(self, name: Name) -> bytes:
        check_decoded(name.name, (self.size(name),), 1)
        with self.open(name) as file:
            return file.read()

    def on_disk(self, name: Name) -> Path:
        """A path that holds the file, beside the others, for as long as this object lives."""
        return self.options.allow(self.path / name)

    def _walk(self) -> Iterator[Name]:
        for parent, folders, files in os.walk(self.path):
            folders[:] = [] if is_zarr_store(Path(parent)) else [f for f in folders if not _is_hidden(f)]
            place = Name(Path(parent).relative_to(self.path).as_posix())
            yield from (place / file for file in files if Path(parent, file).is_file())


class Zip(Folder):
    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        self._archive = zipfile.ZipFile(path)
        weakref.finalize(self, self._archive.close)
        members = [member for member in self._archive.infolist() if not member.is_dir()]
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{path.name} needs a password; unzip it first.")
        if any(member.compress_type == _DEFLATE64 for member in members):
            raise InputError(f"{path.name} uses Deflate64, as Windows does for large files; unzip it first.")
        self._members = {Name(member.filename.replace("\\", "/")): member for member in members}
        self._unpacked: Path | None = None

    def open(self, name: Name) -> IO[bytes]:
        return self._archive.open(self._members[name])

    def size(self, name: Name) -> int:
        return self._members[name].file_size

    def on_disk(self, name: Name) -> Path:
        if self._unpacked is None:
            folder = Path(tempfile.mkdtemp(prefix=".swarmseg-", dir=self.options.confine)).absolute()
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._unpack(folder)
            self._unpacked = folder
        return self._unpacked / name

    def _unpack(self, folder: Path) -> None:
        size = sum(map(self.size, self._members))
        if size > shutil.disk_usage(folder).free / 2:
            raise InputError(f"{self.path.name} unpacks to {size:,} bytes, over half the free disk; unzip it first.")
        for name in self._members:
            target = Options(confine=folder).allow(folder / name)
            target.parent.mkdir(parents=True, exist_ok=True)
            with self.open(name) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)

    def _walk(self) -> Iterator[Name]:
        return iter(self._members)
