"""A text file, gzipped or not and in any encoding, as blocks of whole lines of UTF-8."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from growboost.models import InputError

BLOCK_BYTES = 4 << 20
MAX_LINE_BYTES = 64 << 20
_HEAD_BYTES = 32 << 10
_HEAD_LINES = 40


class TextFile:
    """With no `encoding`, a file is UTF-8, or UTF-16 if it starts with that mark. Any other would be a guess."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self.encoding = encoding

    def head(self) -> str:
        """Return the first few dozen lines or more, whole."""
        head = b""
        for block, _ in self.blocks(_HEAD_BYTES):
            head += block
            if head.count(b"\n") >= _HEAD_LINES or len(head) > BLOCK_BYTES:
                break
        return self.decode(head)

    def decode(self, block: bytes) -> str:
        try:
            return block.decode()
        except UnicodeError:
            raise self._not_utf8() from None

    def blocks(self, size: int = BLOCK_BYTES) -> Iterator[tuple[bytes, float]]:
        """Yield blocks that end outside any quotes, each with the share of the file that is done; 1 for the last."""
        rest = b""
        for piece, done in self._pieces(size):
            block = rest + piece
            end = len(block) if done == 1 else _last_row_end(block)
            block, rest = block[:end], block[end:]
            if len(rest) > MAX_LINE_BYTES:
                raise InputError(f"{self.path} has a line over the limit of {MAX_LINE_BYTES >> 20} MB; check the file.")
            if block or done == 1:
                yield block, done

    def _pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        decoder = None
        for number, (piece, done) in enumerate(self._stored_pieces(size)):
            if self.encoding is None:
                self.encoding = "utf-16" if piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
            if codecs.lookup(self.encoding).name != "utf-8":
                decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                try:
                    piece = decoder.decode(piece, final=done == 1).encode()
                except UnicodeError:
                    raise InputError(
                        f"{self.path} is not {self.encoding} text throughout; "
                        "save it as UTF-8, or pass --read encoding=NAME."
                    ) from None
            if b"\n" not in piece:
                piece = piece.replace(b"\r", b"\n")
            yield (piece if number else piece.removeprefix(codecs.BOM_UTF8)), done

    def _stored_pieces(self, size: int) -> Iterator[tuple[bytes, float]]:
        """Yield the stored bytes, cut after line ends. The last piece is never just a few lines of a long file."""
        try:
            with self.path.open("rb") as stored:
                total = self.path.stat().st_size
                file = gzip.GzipFile(fileobj=stored) if stored.peek(2)[:2] == b"\x1f\x8b" else stored
                piece = _read_lines(file, size)
                done = stored.tell() / total if piece else 1.0
                while len(ahead := _read_lines(file, size)) >= size // 8:
                    yield piece, min(done, 0.999)
                    piece, done = ahead, stored.tell() / total
                yield piece + ahead, 1.0
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"Cannot read {self.path} ({error}); check the file, or copy it again.") from error

    def _not_utf8(self) -> InputError:
        """Name the first line that is not UTF-8."""
        line = 1
        for piece, _ in self._stored_pieces(BLOCK_BYTES):
            try:
                piece.decode()
            except UnicodeDecodeError as error:
                line += len(piece[: error.end].splitlines()) - 1
                break
            line += len(piece.splitlines())
        return InputError(
            f"Line {line} of {self.path} is not UTF-8; save the file as UTF-8, or pass --read encoding=NAME, "
            "such as cp1252 for a Western copy of Excel."
        )


def count_byte(block: bytes | memoryview, character: str) -> int:
    """Several times as fast as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(character)))


def _read_lines(file: io.BufferedIOBase, size: int) -> bytes:
    """Read `size` bytes and the rest of their last line."""
    if isinstance(file, gzip.GzipFile):
        return file.read(size) + _read_line(file)
    start = file.tell()  # Looking ahead saves copying the block to join the two.
    file.seek(start + size)
    size += len(_read_line(file))
    file.seek(start)
    return file.read(size)


def _read_line(file: io.BufferedIOBase) -> bytes:
    """Read to the end of a line; where lines end in a bare carriage return, as on old Macs, just a little way."""
    line = file.readline(_HEAD_BYTES)
    if line.endswith(b"\n"):
        return line
    if b"\r" not in line[:-1]:
        return line + file.readline(MAX_LINE_BYTES)
    while line[-1] >= 0x80 and len(line) < 2 * _HEAD_BYTES and (byte := file.read(1)):  # Never halve a character.
        line += byte
    return line


def _last_row_end(block: bytes) -> int:
    """Return the end of the last line that closes all its quotes; failing that, as with 5" nails, of the last line."""
    end = last = block.rfind(b"\n") + 1
    is_open = b'"' in block and count_byte(memoryview(block)[:end], '"') % 2
    while is_open and end:
        start = block.rfind(b"\n", 0, end - 1) + 1
        is_open ^= block.count(b'"', start, end) % 2
        end = start
    return end or last
