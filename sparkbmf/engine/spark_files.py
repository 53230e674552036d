"""Files through Spark's Hadoop file systems, and so with the cluster's credentials."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from sparkbmf.engine.files import Files, LocalFiles
from sparkbmf.engine.spark_errors import explained

# Any other is taken for an object store, where a rename is a copy that can stop half way.
_ATOMIC_SCHEMES = {"file", "hdfs", "viewfs", "webhdfs", "swebhdfs", "ofs"}


class HadoopFiles(Files):
    @staticmethod
    def holding(session: SparkSession, path: str) -> Files:
        with explained():
            files = HadoopFiles(session, path)
        # Local paths lose their scheme, so they are safe only where Spark takes that to be `file`.
        default_scheme = files._hadoop.fs.FileSystem.getDefaultUri(files._conf).getScheme()
        return LocalFiles() if files.scheme == default_scheme == "file" else files

    def __init__(self, session: Any, path: str) -> None:
        self._hadoop = session._jvm.org.apache.hadoop
        self._path = self._hadoop.fs.Path
        self._conf = session._jsparkSession.sessionState().newHadoopConf()
        self._fs = self._path(path).getFileSystem(self._conf)
        self.scheme = self._fs.getUri().getScheme()
        self.renames_atomically = self.scheme in _ATOMIC_SCHEMES

    def resolve(self, path: str) -> str:
        return self._fs.makeQualified(self._path(path)).toString()

    def exists(self, path: str) -> bool:
        with _as_os_error(path):
            return self._fs.exists(self._path(path))

    def is_folder(self, path: str) -> bool:
        with _as_os_error(path):
            return self._fs.isDirectory(self._path(path))

    def names(self, folder: str) -> list[str]:
        with _as_os_error(folder):
            entries = self._fs.listStatus(self._path(folder)) if self.is_folder(folder) else []
            return sorted(entry.getPath().getName() for entry in entries)

    def sizes(self, folder: str) -> dict[str, int]:
        sizes: dict[str, int] = {}
        with _as_os_error(folder):
            for entry in self._fs.listStatus(self._path(folder)):
                name = entry.getPath().getName()
                if entry.isDirectory():
                    sizes |= {f"{name}/{k}": v for k, v in self.sizes(f"{folder}/{name}").items()}
                else:
                    sizes[name] = entry.getLen()
        return sizes

    def read(self, path: str) -> bytes:
        with _as_os_error(path):
            stream = self._fs.open(self._path(path))
            try:
                return bytes(stream.readAllBytes())
            finally:
                stream.close()

    def write(self, path: str, content: bytes, exclusive: bool = False) -> None:
        with _as_os_error(path):
            stream = self._fs.create(self._path(path), not exclusive)
            try:
                stream.write(content)
            finally:
                stream.close()

    def rename(self, source: str, target: str) -> None:
        with _as_os_error(source):
            # Given a folder that exists, Hadoop would move the source into it.
            if self.exists(target) or not self._fs.rename(self._path(source), self._path(target)):
                raise OSError(f"could not rename {source} to {target}")

    def copy(self, source: str, target: str) -> None:
        with _as_os_error(source):
            ends = self._fs, self._path(source), self._fs, self._path(target)
            self._hadoop.fs.FileUtil.copy(*ends, False, self._conf)

    def download(self, path: str, local_path: str) -> None:
        with _as_os_error(path):
            self._fs.copyToLocalFile(
                False, self._path(path), self._path(f"file:{local_path}"), True
            )

    def delete(self, path: str) -> None:
        with _as_os_error(path):
            if self.exists(path):
                self._fs.delete(self._path(path), True)


@contextmanager
def _as_os_error(path: str) -> Iterator[None]:
    try:
        yield
    except Py4JJavaError as error:
        cause = error.java_exception.toString().splitlines()[0]
        if "AlreadyExists" in cause or "AlreadyBeingCreated" in cause:
            raise FileExistsError(path) from error
        kind = FileNotFoundError if "FileNotFound" in cause else OSError
        raise kind(f"{path}: {cause}") from error
