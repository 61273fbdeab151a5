"""Seeded damage to files. KINERIG_FUZZ=50 runs fifty times as many rounds."""

import copy
import os
import warnings
from contextlib import suppress

import numpy as np
from kinerig.backend.errors import KinerigError

EDGES = (b"\0\0\0\0", b"\0\0\0\1", b"\xff\xff\xff\xff", b"\x7f\xff\xff\xff", b"\xff\xff\xff\x7f", b"\1\0\0\0")
NUMBERS = (0, -1, 1, 2, 0.5, 10**9, 2**63, 10**400, 1e-320, 1e-30, 1e30, 1e308, -1e308, float("nan"), float("inf"))
TEXTS = ("", " ", "7", "x", "..", "/", "../x", "a\0b", "\ud800", "\u00b2", "x" * 5000, "//host/share", "C:x")
VALUES = (*NUMBERS, *TEXTS, None, True, [], {}, [[]], [0], [1, 2], ["x"], {"x": 1})


def rounds(count):
    """A generator for each, so that a failure repeats on its own."""
    return (np.random.default_rng(seed) for seed in range(count * int(os.environ.get("KINERIG_FUZZ", "1"))))


def pick(random, choices):
    return choices[random.integers(len(choices))]


def damaged_bytes(random, data):
    """Half of the damage falls near the start, where headers are."""
    data = bytearray(data)
    for _ in range(random.integers(1, 4)):
        at = random.integers(min(len(data), pick(random, (160, len(data)))) + 1)
        end = at + random.integers(1, 9)
        changes = [(at + 1, random.bytes(1)), (at + 4, pick(random, EDGES))] * 3
        stop, new = pick(random, [*changes, (end, b""), (at, data[at:end]), (len(data), b"")])
        data[at:stop] = new
    return bytes(data)


def damaged_json(random, document):
    """With a value or two replaced or left out."""
    root = [copy.deepcopy(document)]
    for _ in range(random.integers(1, 3)):
        holder, key = root, 0
        while isinstance(inner := holder[key], dict | list) and inner and random.random() < 0.9:
            holder, key = inner, pick(random, list(inner) if isinstance(inner, dict) else range(len(inner)))
        if holder is not root and random.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(pick(random, VALUES))
    return root[0]


def damaged_array(random, array):
    way = random.integers(6)
    if way == 0:
        return array.astype(pick(random, ("?", "i1", "u8", "f2", "c8", ">f8", ">i4", "U3", "m8[s]")))
    if way == 1:
        return array[(slice(None),) * random.integers(array.ndim) + (slice(pick(random, (0, 1, -1))),)]
    if way == 2:
        return pick(random, (array[None], array.ravel(), array.T, array.flat[0], np.concatenate([array] * 2)))
    array, values = array.copy(), (0, -1, 3, 10**6) if array.dtype.kind != "f" else (0, -1, 1e30, np.nan, np.inf)
    array.flat[slice(None) if way == 3 else random.integers(array.size)] = np.array(pick(random, values))
    return array


def attempt(read, *arguments):
    """The result, or None for a refusal. Anything else fails the test."""
    with suppress(KinerigError), warnings.catch_warnings(action="ignore"):
        return read(*arguments)
