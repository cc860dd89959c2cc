"""KenLM's hash tables. A bucket is a uint64 key, 0 if it is empty, and then its values."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from beamcli.core.layouts.structs import Bytes, Record
from beamcli.kernels.support.jit import I64, kernel
from beamcli.kernels.support.machine import peek, reinterpret

# Makes a plain int of any integer, where Numba's `int` would keep its width and sign.
signed: Any = np.int64

KEY_BYTES = 8
_MAX_PROBES = 1 << 20  # only a damaged table goes so far without an empty bucket
_KEY_FACTOR = np.uint64(8978948897894561157)
_WORD_FACTOR = np.uint64(17894857484156487943)


@intrinsic
def multiply_high(typing: Any, first: Any, second: Any) -> Any:
    """The upper half of the 128-bit product."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), builder.zext(args[1], wide))
        return builder.trunc(builder.lshr(product, wide(64)), I64)

    return types.uint64(types.uint64, types.uint64), generate


@kernel
def extend_key(key: np.uint64, earlier_word: int) -> np.uint64:
    """An n-gram's key is its last word's id, extended by each word before it."""
    return key * _KEY_FACTOR ^ np.uint64(earlier_word + 1) * _WORD_FACTOR


@kernel
def home_bucket(level: Record, key: np.uint64) -> int:
    """The place of bucket `key % size`, found without dividing."""
    slot = signed(key - multiply_high(key, level.reciprocal) * np.uint64(level.size))
    return level.start + (slot - level.size if slot >= level.size else slot) * level.stride


@kernel
def find_bucket(data: Bytes, level: Record, key: np.uint64) -> int:
    """The place of the key's bucket, or else `~place` of the empty one where it belongs."""
    place, end = home_bucket(level, key), level.start + level.size * level.stride
    for _ in range(min(level.size, _MAX_PROBES)):
        found = peek(data, place, np.uint64)
        if found == key:
            return place
        if found == 0:
            break
        place = level.start if place + level.stride == end else place + level.stride
    return ~place


@kernel
def is_continued(backoff: np.float32) -> bool:
    """A back-off of -0.0 marks an n-gram that no word follows, which a context may forget."""
    return reinterpret(backoff, np.int32) != -(2**31)
