"""Opens an input and unpacks it, so that every later stage sees a plain file that it can read twice."""

import os
import re
import shutil
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import IO, cast

from attrs import frozen

from trace2perfetto.model import limits
from trace2perfetto.model.diagnostics import ConversionError, Diagnostics

STDIN = "-"
HEAD_BYTES = 64 << 10
COPY_BYTES = 1 << 20
MOST_WRAPPINGS = 3
MOST_MEMBERS = 1000

# b"\x1f\x8b\x08"
PACKED = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bzip2>BZh\d(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)|(?P<zip>PK[\3\5][\4\6])"
)


@frozen
class File:
    path: Path
    # What messages call it.
    name: str
    # What traces call it: no folders.
    base_name: str
    head: bytes

    @property
    def is_database(self) -> bool:
        return self.head.startswith(b"SQLite format 3\0")


@contextmanager
def open_input(argument: str, diagnostics: Diagnostics) -> Iterator[Iterator[File]]:
    """The plain files that one input holds: itself, or the members of an archive."""
    name = "stdin" if argument == STDIN else argument
    with ExitStack() as cleanup:
        try:
            unpacker = _Unpacker(cleanup, diagnostics)
            yield unpacker.files(unpacker.seekable(argument), name, Path(name).name, MOST_WRAPPINGS)
        except FileNotFoundError:
            raise ConversionError(f"{name}: no such file; check the path, or give - for standard input") from None
        except OSError as error:
            if Path(argument).is_dir():
                raise ConversionError(f"{name}: is a folder; name the profile files in it") from None
            raise ConversionError(f"{name}: cannot be read: {error.strerror or error}") from None


class _Unpacker:
    def __init__(self, cleanup: ExitStack, diagnostics: Diagnostics) -> None:
        self._cleanup = cleanup
        self._diagnostics = diagnostics
        self._folder: Path | None = None
        self._files = 0
        self._unpacked_bytes = 0

    def seekable(self, argument: str) -> Path:
        if argument != STDIN and stat.S_ISREG(Path(argument).stat().st_mode):
            return Path(argument)
        path = self._new_path()
        with (
            nullcontext(sys.stdin.buffer) if argument == STDIN else Path(argument).open("rb") as stream,
            path.open("wb") as copy,
        ):
            while chunk := stream.read(COPY_BYTES):
                self._count(len(chunk), "the input")
                copy.write(chunk)
        return path

    def files(self, path: Path, name: str, base_name: str, wrappings: int) -> Iterator[File]:
        with path.open("rb") as packed:
            head = packed.read(HEAD_BYTES)
            packed.seek(0)
            found = PACKED.match(head)
            kind = found.lastgroup if found else "tar" if head[257:262] == b"ustar" else None
            if kind is None:
                yield File(path, name, base_name, head)
                return
            if not wrappings:
                raise ConversionError(f"{name}: packed more than {MOST_WRAPPINGS} times over; unpack it first")
            for member, stream in self._members(kind, packed, name):
                member_name = f"{name}/{member}" if member else name
                unpacked = self._unpack(stream, packed, member_name)
                yield from self.files(unpacked, member_name, PurePosixPath(member).name or base_name, wrappings - 1)

    def _members(self, kind: str, packed: IO[bytes], name: str) -> Iterator[tuple[str, IO[bytes]]]:
        import bz2
        import gzip
        import lzma
        import tarfile
        import zipfile

        try:
            if kind == "zip":
                archive = zipfile.ZipFile(packed)
                for member in sorted(filter(_is_content, archive.namelist())):
                    yield member, archive.open(member)
            elif kind == "tar":
                with tarfile.open(fileobj=packed, mode="r:") as tape:
                    for entry in tape:
                        if entry.isfile() and _is_content(entry.name) and (stream := tape.extractfile(entry)):
                            yield entry.name, stream
            else:
                opened = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}[kind](packed)  # type: ignore[operator]
                yield "", cast(IO[bytes], opened)
        # zipfile raises RuntimeError for a password and NotImplementedError, a kind of it, for an unknown method.
        except (zipfile.BadZipFile, tarfile.TarError, RuntimeError, ValueError) as error:
            raise ConversionError(f"{name}: this {kind} archive cannot be opened ({error}); unpack it first") from None

    def _unpack(self, stream: IO[bytes], packed: IO[bytes], name: str) -> Path:
        import lzma
        import tarfile
        import zipfile

        path = self._new_path()
        with path.open("wb") as plain:
            while True:
                try:
                    chunk = stream.read1(COPY_BYTES)  # type: ignore[attr-defined]
                except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError) as error:
                    if not isinstance(error, EOFError) or not plain.tell():
                        raise ConversionError(f"{name}: the packed data is damaged ({error}); fetch it again") from None
                    self._diagnostics.warn("the packed data is cut short; only its start was read", file=name)
                    return path
                if not chunk:
                    return path
                self._count(len(chunk), name)
                if self._unpacked_bytes > max(limits.FREELY_UNPACKED_BYTES, limits.EXPANSION_RATIO * packed.tell()):
                    raise ConversionError(
                        f"{name}: unpacks to more than the limit of {limits.EXPANSION_RATIO} times its size;"
                        " if you trust it, unpack it first"
                    )
                plain.write(chunk)

    def _count(self, size: int, name: str) -> None:
        self._unpacked_bytes += size
        if self._unpacked_bytes > limits.UNPACKED_BYTES:
            raise ConversionError(
                f"{name}: more than the limit of {limits.UNPACKED_BYTES >> 30} GiB of piped or packed data;"
                " save it as a plain file first"
            )

    def _new_path(self) -> Path:
        import tempfile

        self._files += 1
        if self._files > MOST_MEMBERS:
            raise ConversionError(f"an archive holds more than {MOST_MEMBERS:,} files; unpack it and name the profiles")
        if self._folder is None:
            self._folder = Path(tempfile.mkdtemp(prefix="trace2perfetto-"))
            self._cleanup.callback(shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder / str(self._files)


def _is_content(member: str) -> bool:
    """Not a folder, and none of the files that macOS adds to an archive."""
    path = PurePosixPath(member.replace(os.sep, "/"))
    return not member.endswith("/") and "__MACOSX" not in path.parts and not path.name.startswith(".")
