"""The `tf.train.Example`s in a TFRecord file, read in place and without TensorFlow."""

import mmap
import os
import struct
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import TypeAlias

import numpy as np

from augpipe.core.buffers import Array
from augpipe.core.jit import compiled

Span: TypeAlias = tuple[int, int]
"""Where something starts and ends in the file."""

_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5
_BYTES, _FLOATS, _INTEGERS = 1, 2, 3


class Example:
    """A record. Its values are parsed when they are asked for."""

    def __init__(self, data: mmap.mmap, span: Span) -> None:
        self._data = data
        self.features: dict[str, Span] = {}
        for number, _, features in self._fields(span):
            for _, _, entry in self._fields(features) if number == 1 else ():
                pair = {number: each for number, _, each in self._fields(entry)}
                self.features[data[slice(*pair[1])].decode()] = pair.get(2, (0, 0))

    def first_of(self, keys: Collection[str]) -> str | None:
        return next((key for key in keys if key in self.features), None)

    def spans(self, key: str | None) -> list[Span]:
        return [span for _, span in self._values(key, _BYTES)]

    def start_of(self, span: Span, length: int) -> bytes:
        return self._data[span[0] : min(span[1], span[0] + length)]

    def texts(self, key: str | None) -> list[str]:
        return [self._data[start:end].decode() for start, end in self.spans(key)]

    def floats(self, key: str | None) -> Array:
        packed = b"".join(self._data[start:end] for _, (start, end) in self._values(key, _FLOATS))
        return np.frombuffer(packed, "<f4")

    def integers(self, key: str | None) -> list[int]:
        found = []
        for _, (start, end) in self._values(key, _INTEGERS):
            while start < end:
                value, start = self._varint(start)
                found.append(value - (value >> 63 << 64))
        return found

    def _values(self, key: str | None, kind: int) -> Iterator[tuple[int, Span]]:
        for number, _, values in self._fields(self.features.get(key or "", (0, 0))):
            if number != kind and values[0] < values[1]:
                wanted = ("bytes_list", "float_list", "int64_list")[kind - 1]
                raise ValueError(f"its {key!r} must be a {wanted}.")
            yield from ((wire, span) for _, wire, span in self._fields(values))

    def _fields(self, span: Span) -> Iterator[tuple[int, int, Span]]:
        """The number, the wire type and the span of each field of a protocol buffer."""
        at, end = span
        while at < end:
            tag, start = self._varint(at)
            if (wire := tag & 7) == _DELIMITED:
                length, start = self._varint(start)
                at = start + length
            elif wire == _VARINT:
                at = self._varint(start)[1]
            else:
                at = start + {_FIXED32: 4, _FIXED64: 8}.get(wire, end)
            if at > end:
                raise ValueError("it is no tf.train.Example.")
            yield tag >> 3, wire, (start, at)

    def _varint(self, at: int) -> tuple[int, int]:
        if (value := self._data[at]) < 128:
            return value, at + 1
        value = 0
        for place, byte in enumerate(self._data[at : at + 10]):
            value |= (byte & 127) << 7 * place
            if byte < 128:
                return value, at + place + 1
        raise ValueError("it is no tf.train.Example.")


def records(path: str, verify: bool) -> Iterator[tuple[mmap.mmap, Span]]:
    """A record is its length, a checksum of that, its data, and a checksum of those."""
    if not (size := os.path.getsize(path)):
        return
    with open(path, "rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    at = number = 0
    while at < size:
        length, checksum = struct.unpack("<QI", data[at : at + 12].ljust(12, b"\0"))
        start, end = at + 12, at + 12 + length
        if (verify or not at) and checksum != _checksum(data[at : at + 8]):
            if not at and data[:1] in (b"\x1f", b"\x78"):
                raise ValueError(
                    f"{path} is compressed, so its records cannot be read in any order. Unpack it, "
                    "as with gunzip."
                )
            raise ValueError(f"{path}, record {number}: it is damaged, or not a TFRecord file.")
        if end + 4 > size:
            raise ValueError(f"{path}, record {number}: the file is cut short. Copy it again.")
        if verify and _checksum(data[start:end]) != int.from_bytes(data[end : end + 4], "little"):
            raise ValueError(f"{path}, record {number}: it is damaged, as its checksum shows.")
        yield data, (start, end)
        at, number = end + 4, number + 1


def _checksum(data: bytes) -> int:
    """CRC-32C, with TensorFlow's mask."""
    crc = _kernel()(np.frombuffer(data, np.uint8), _tables())
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@cache
def _kernel() -> Callable[[Array, Array], int]:
    return compiled(_crc, "int64(frozen(uint8[::1]), int64[:, ::1])")


@cache
def _tables() -> Array:
    """Row k is the effect of a byte with k more after it."""
    crc, rows = np.arange(256), []
    for _ in range(8):
        for _ in range(8):
            crc = crc >> 1 ^ (crc & 1) * 0x82F63B78
        rows.append(crc)
    return np.array(rows, np.int64)


def _crc(data: Array, tables: Array) -> int:
    crc, whole = 0xFFFFFFFF, len(data) // 8 * 8
    for at in range(0, whole, 8):
        new = 0
        for place in range(8):
            new ^= tables[7 - place, (data[at + place] ^ crc >> 8 * place) & 255]
        crc = new
    for at in range(whole, len(data)):
        crc = crc >> 8 ^ tables[0, (data[at] ^ crc) & 255]
    return crc ^ 0xFFFFFFFF
