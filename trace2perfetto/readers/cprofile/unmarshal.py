"""Reads the few `marshal` types that a profile holds. Python's own reader is not meant for bytes from strangers."""

import struct
from typing import Any

# A profile is a dict of tuples that hold a dict of tuples.
MOST_NESTED = 6
REMEMBER = 0x80
_END_OF_DICT = object()


def loads(data: bytes) -> Any:
    """Raises ValueError for anything that a profile would not hold."""
    try:
        return _Reader(data).value(MOST_NESTED)
    except (struct.error, IndexError, TypeError) as error:
        raise ValueError(error) from None


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._data, self._position = data, 0
        self._remembered: list[Any] = []
        # Python 2 refers to interned strings through a list of their own.
        self._interned: list[str] = []

    def value(self, depth: int) -> Any:
        if not depth:
            raise ValueError("nested too deeply")
        code = self._unpack("B")
        slot = len(self._remembered)
        if code & REMEMBER:
            self._remembered.append(None)
        value = self._of_type(chr(code & ~REMEMBER), depth)
        if code & REMEMBER:
            self._remembered[slot] = value
        return value

    def _of_type(self, code: str, depth: int) -> Any:
        if code in "iIg":
            return self._unpack({"i": "<i", "I": "<q", "g": "<d"}[code])
        if code in "zZaAust":
            text = self._take(self._unpack("B" if code in "zZ" else "<I")).decode(errors="replace")
            self._interned += [text] * (code == "t")
            return text
        if code in "rR":
            return (self._remembered if code == "r" else self._interned)[self._unpack("<I")]
        if code in "()":
            size = self._unpack("<I" if code == "(" else "B")
            if size > 5:
                raise ValueError("a tuple of no known use")
            return tuple(self.value(depth - 1) for _ in range(size))
        if code == "l" and 0 <= (size := self._unpack("<i")) <= 4:
            return sum(self._unpack("<H") << 15 * digit for digit in range(size))
        if code == "f":
            return float(self._take(self._unpack("B")))
        if code == "{":
            return {_function(key): self.value(depth - 1) for key in iter(lambda: self.value(depth - 1), _END_OF_DICT)}
        if code == "0":
            return _END_OF_DICT
        raise ValueError(f"type {code!r}")

    def _take(self, size: int) -> bytes:
        self._position += size
        if self._position > len(self._data):
            raise ValueError("cut short")
        return self._data[self._position - size : self._position]

    def _unpack(self, layout: str) -> Any:
        return struct.unpack(layout, self._take(struct.calcsize(layout)))[0]


def _function(key: Any) -> tuple[str, int, str]:
    """Checked before it is hashed: back-references can build a tuple that takes forever to hash."""
    if not isinstance(key, tuple) or list(map(type, key)) != [str, int, str]:
        raise ValueError("a key that names no function")
    return key
