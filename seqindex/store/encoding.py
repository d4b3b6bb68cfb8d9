"""The keys of the database, and how a value becomes bytes. docs/storage.md describes both."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any
from zlib import crc32

import msgpack
import numpy as np
from numpy.typing import NDArray

from seqindex.errors import DamagedIndexError

FORMAT = 2

HEADER = b"header"
WEIGHTS = b"weights"
STATE = b"state"
FIT = b"fit"
LENGTHS = b"lengths"
EXPORT_FIT = b"export"

# The other keys are one of these bytes, and then big-endian 32-bit numbers.
SOURCE = b"S"  # id
NAME = b"N"  # id
CHUNK = b"C"  # id, track, chunk
KEPT = b"K"  # id, track, chunk: a chunk of the fit's sample, after its source dropped or changed it
HISTORY = b"H"  # the number of changes at the end of a commit
SEGMENT = b"G"  # file number
MODEL = b"M"  # id, chunk, then the model's digest
FITTED_MODEL = b"F"  # the same, for a model that a refit makes useless
CORPUS_MODEL = b"R"  # the model's digest

_ARRAY = 1
_NUMBERS = [struct.Struct(">" + "I" * count) for count in range(4)]


def key(kind: bytes, *numbers: int) -> bytes:
    return kind + _NUMBERS[len(numbers)].pack(*numbers)


def first_number(key: bytes) -> int:
    return int.from_bytes(key[1:5])


def encode(value: Any) -> bytes:
    # Surrogates stand for the bytes of a file name that are not UTF-8.
    body: bytes = msgpack.packb(value, default=_encode_array, unicode_errors="surrogatepass")
    return body


def decode(body: bytes) -> Any:
    return msgpack.unpackb(body, ext_hook=_decode_array, unicode_errors="surrogatepass")


def pack(key: bytes, value: Any) -> bytes:
    """The checksum covers the key too, so that a record is never taken for another."""
    body = encode(value)
    return crc32(body, crc32(key)).to_bytes(4) + body


def intact(key: bytes, record: bytes | None) -> bool:
    return record is not None and crc32(record[4:], crc32(key)).to_bytes(4) == record[:4]


def unpack(key: bytes, record: bytes | None) -> Any:
    if record is None or not intact(key, record):
        raise DamagedIndexError(
            f"the index is damaged: record {key!r} is {'missing' if record is None else 'altered'}; "
            "run `seqindex check`"
        )
    return decode(record[4:])


def unpack_intact(records: Iterable[tuple[bytes, bytes | None]]) -> Iterator[Any]:
    """Yield the values of many (key, record) pairs, passing over those that are missing or damaged."""
    return (decode(record[4:]) for key, record in records if record and intact(key, record))


def narrowed(frames: NDArray[Any]) -> bytes | list[Any]:
    """Return the body of a chunk. Float64 values that float32 holds exactly take half the room."""
    if frames.dtype == np.float64 and np.array_equal(narrow := frames.astype("<f4"), frames):
        return [narrow.dtype.str, narrow.tobytes()]
    return frames.tobytes()


def widened(body: bytes | list[Any]) -> bytes:
    """Return the bytes of a chunk in the type of its track."""
    return body if isinstance(body, bytes) else np.frombuffer(body[1], body[0]).astype(np.float64).tobytes()


def _encode_array(value: Any) -> msgpack.ExtType:
    array = np.asarray(value)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"a model can hold only numeric arrays, not {array.dtype}")
    return msgpack.ExtType(_ARRAY, msgpack.packb([array.dtype.str, array.shape, array.tobytes()]))


def _decode_array(_code: int, data: bytes) -> Any:
    dtype, shape, values = msgpack.unpackb(data)
    return np.frombuffer(values, dtype).reshape(shape).copy()
