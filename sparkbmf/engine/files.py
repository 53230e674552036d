"""The few file operations that results need, and their local form."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path
from urllib.parse import unquote, urlparse


def is_remote(path: str) -> bool:
    return re.match(r"(?!file:)[a-zA-Z][a-zA-Z0-9+.-]+:/", path) is not None


class Files(ABC):
    """A file system. Paths are strings from `resolve`, joined with "/". Failures are OSErrors."""

    renames_atomically: bool

    @abstractmethod
    def resolve(self, path: str) -> str:
        """The one absolute name of `path`."""

    @abstractmethod
    def exists(self, path: str) -> bool: ...

    @abstractmethod
    def is_folder(self, path: str) -> bool: ...

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """What a folder holds, sorted; nothing if it is missing."""

    @abstractmethod
    def sizes(self, folder: str) -> dict[str, int]:
        """The bytes of every file below a folder, by its path from there."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def write(self, path: str, content: bytes, exclusive: bool = False) -> None:
        """Write a file, and its folders. If `exclusive`, raise FileExistsError where one is."""

    @abstractmethod
    def rename(self, source: str, target: str) -> None:
        """Give a file or folder a name that is not in use."""

    @abstractmethod
    def copy(self, source: str, target: str) -> None: ...

    @abstractmethod
    def download(self, path: str, local_path: str) -> None: ...

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file or folder, if it is there."""

    def flush(self, path: str) -> None:  # noqa: B027
        """Make a file or folder survive a power cut. Cluster file systems do so on closing."""


class LocalFiles(Files):
    renames_atomically = True

    def resolve(self, path: str) -> str:
        return os.path.realpath(unquote(urlparse(path).path) if path.startswith("file:") else path)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(folder)) if os.path.isdir(folder) else []

    def sizes(self, folder: str) -> dict[str, int]:
        files = (path for path in Path(folder).rglob("*") if path.is_symlink() or not path.is_dir())
        return {str(path.relative_to(folder)): path.lstat().st_size for path in sorted(files)}

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def write(self, path: str, content: bytes, exclusive: bool = False) -> None:
        if not os.path.exists(folder := os.path.dirname(path)):
            os.makedirs(folder, exist_ok=True)
        with open(path, "xb" if exclusive else "wb") as file:
            file.write(content)

    def rename(self, source: str, target: str) -> None:
        os.rename(source, target)

    def copy(self, source: str, target: str) -> None:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        (shutil.copytree if os.path.isdir(source) else shutil.copyfile)(source, target)

    def download(self, path: str, local_path: str) -> None:
        self.copy(path, local_path)

    def delete(self, path: str) -> None:
        if os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)

    def flush(self, path: str) -> None:
        for name in self.names(path):
            self.flush(f"{path}/{name}")
        if os.path.isfile(path):
            with open(path, "rb") as file:
                os.fsync(file.fileno())
