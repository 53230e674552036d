"""Local files as streams of bytes or of text, whether compressed or not."""

import bz2
import gzip
import io
import lzma
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from sparkbmf.errors import InputError

CHUNK_CHARS = 4 << 20
HEAD_CHARS = 256 << 10
HEAD_LINES = 50  # Lines can be so long that HEAD_CHARS alone would show too few.
LONGEST_LINE = 256 << 20


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise InputError(f"The archive holds {len(names)} files. Unpack it, and name one.")
        return archive.open(names[0])


DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
    ".zip": _open_zip,
}


@dataclass(frozen=True)
class Chunk:
    """Whole lines of text, each ending in a line feed."""

    first_line: int
    n_lines: int
    text: str

    def lines(self) -> list[str]:
        return self.text.split("\n")[:-1]


@dataclass(frozen=True)
class File:
    path: Path
    name: str  # As the user knows it: `path` may be a local copy.
    encoding: str

    @property
    def is_compressed(self) -> bool:
        return self.path.suffix.lower() in DECOMPRESSORS

    @property
    def suffix(self) -> str:
        """The suffix that tells of the content: .csv in x.csv.gz."""
        return (self.path.with_suffix("") if self.is_compressed else self.path).suffix.lower()

    def open(self) -> IO[bytes]:
        if self.is_compressed:
            stream: IO[bytes] = DECOMPRESSORS[self.path.suffix.lower()](self.path)
            return stream
        return self.path.open("rb")

    def head(self) -> Chunk:
        """The first lines, from which the format is judged."""
        texts, n_lines = [], 0
        for chunk in self.chunks(size=HEAD_CHARS, quoted=True):
            texts.append(chunk.text)
            n_lines += chunk.n_lines
            if n_lines >= HEAD_LINES:
                break
        return Chunk(1, n_lines, "".join(texts))

    def chunks(self, start: int = 1, *, size: int = 0, quoted: bool = False) -> Iterator[Chunk]:
        """The text from line `start` on. With `quoted`, no chunk ends inside double quotes."""
        with io.TextIOWrapper(self.open(), self.encoding) as stream:
            for _ in range(start - 1):
                stream.readline()
            while text := stream.read(size or CHUNK_CHARS):
                text += _rest_of_record(stream, quoted and '"' in text and text.count('"') % 2 == 1)
                chunk = _tidy_chunk(text, start)
                yield chunk
                start += chunk.n_lines


def _rest_of_record(stream: IO[str], in_quotes: bool) -> str:
    lines = []
    for _ in range(1000):  # A stray quote, as in 5" disk, must not pull in the whole file.
        lines.append(stream.readline(LONGEST_LINE))
        if len(lines[-1]) == LONGEST_LINE:
            raise InputError(f"A line is longer than {LONGEST_LINE:,} characters. Split it.")
        in_quotes ^= lines[-1].count('"') % 2 == 1
        if not in_quotes:
            break
    return "".join(lines)


def _tidy_chunk(text: str, first_line: int) -> Chunk:
    if "\0" in text:
        line = first_line + text.count("\n", 0, text.index("\0"))
        raise InputError(
            f"Line {line} holds a NUL character. Remove it or, if the file is UTF-16 text, "
            "pass --encoding utf-16-le."
        )
    text = normalized(text)
    if not text.endswith("\n"):
        text += "\n"
    return Chunk(first_line, text.count("\n"), text)


def normalized(text: str) -> str:
    """Ids that look the same are the same, whichever program saved them."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\xa0", " ")


@contextmanager
def blaming(file: File) -> Iterator[None]:
    """Turn whatever goes wrong with a file into one InputError that names it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None
    except UnicodeError:
        raise InputError(
            f"{file.name} is not {file.encoding} text. Save it as CSV in UTF-8, or name its "
            "encoding, such as --encoding cp1252 or --encoding utf-16."
        ) from None
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{file.name} cannot be read: {error}. Is the file complete?") from None
