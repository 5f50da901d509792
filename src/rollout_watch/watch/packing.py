"""Objects as bytes, which take a fifth of the memory. Once judged, an object is seldom read again."""

import zlib
from functools import lru_cache
from typing import Any

import msgspec

encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder().decode
# No header, and a window that is quickly set up.
_WINDOW_BITS = -12


def pack(value: object, like: bytes = b"") -> bytes:
    """Given a similar value, encoded, little more than the differences is kept. That takes longer."""
    if not like:
        return bytes(memoryview(encode(value)))  # The encoder leaves room to spare.
    deflate = zlib.compressobj(1, wbits=_WINDOW_BITS, memLevel=3, strategy=zlib.Z_FIXED, zdict=like)
    return b"".join((deflate.compress(encode(value)), deflate.flush()))


# Whoever reads one field usually goes on to read others.
@lru_cache(maxsize=4)
def unpack(data: bytes, like: bytes = b"") -> Any:
    return _decode(zlib.decompressobj(_WINDOW_BITS, like).decompress(data) if like else data)


@lru_cache(maxsize=256)
def shared(value: Any) -> Any:
    """Neighbours have the same namespace, and often the same labels."""
    return value
