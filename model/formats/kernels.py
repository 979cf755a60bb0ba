"""The two compiled loops: splitting text into numbers, and walking records of varying length."""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import intrinsic
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

# What a byte does in a dialect. TAIL ends a number and hides the rest of its field (OBJ's 1/2/3).
PLAIN, MARK, TAIL, QUOTE, SPACE, SEPARATOR, COMMENT, NEWLINE = range(8)

# What a field holds, as bits so that a whole column can be summed up with `or`. The two MAYBE kinds
# are numbers such as 1.234, whose mark could also separate thousands. NaN and infinity are WHOLE.
WHOLE, POINT, COMMA, MAYBE_POINT, MAYBE_COMMA, EMPTY, WORD = (1 << bit for bit in range(7))

# These loops allocate nothing, and run three times as fast without Numba's reference counts.
_OPTIONS: dict[str, Any] = {"nogil": True, "cache": True, "_nrt": False}
_kernel = njit(**_OPTIONS)

_EXPONENTS = 290


def _power_of_ten(exponent: int) -> tuple[float, float]:
    """The nearest float, and what that misses."""
    top, bottom = 10 ** max(exponent, 0), 10 ** max(-exponent, 0)
    near_top, near_bottom = (top / bottom).as_integer_ratio()
    return top / bottom, (top * near_bottom - near_top * bottom) / (bottom * near_bottom)


_POWERS = np.array([_power_of_ten(exponent) for exponent in range(-_EXPONENTS, _EXPONENTS + 1)])


def key(word: str) -> float:
    """The value that `scan` gives a word: its first six letters, in lower case."""
    return float(int.from_bytes(word.encode()[:6], "big"))


_NOT_FINITE = tuple(key(word) for word in ("nan", "inf", "infinity", "nan(ind)", "nan(snan)"))


@intrinsic
def _fma(context: Any, a: Any, b: Any, c: Any) -> Any:
    return a(a, b, c), lambda context, builder, signature, arguments: builder.fma(*arguments)


@_kernel
def _scaled(digits: int, exponent: int) -> float:
    """digits * 10**exponent, worked out in twice the precision and then rounded."""
    if abs(exponent) > _EXPONENTS:
        return digits * 10.0 ** float(exponent) if digits else 0.0
    power, rest = _POWERS[exponent + _EXPONENTS, 0], _POWERS[exponent + _EXPONENTS, 1]
    high, low = float(digits & ~1023), float(digits & 1023)
    whole = high + low
    low -= whole - high
    product = whole * power
    return product + (_fma(whole, power, -product) + (whole * rest + low * power))  # type: ignore


@_kernel
def _byte(text: Bytes, at: int) -> int:
    """The byte at a place, with a line end standing for all that is past the text."""
    return np.int64(text[np.uint64(at)]) if at < len(text) else 10  # type: ignore[return-value]


@_kernel
def _digits(text: Bytes, at: int, digits: int) -> tuple[int, int, int]:
    """`digits` with those at `at` appended, how many did not fit, and where they end."""
    left_out = 0
    while 48 <= _byte(text, at) <= 57:
        if digits < 900_000_000_000_000_000:
            digits = digits * 10 + _byte(text, at) - 48
        else:
            left_out += 1
        at += 1
    return digits, left_out, at


@_kernel
def _number(text: Bytes, at: int, roles: Bytes) -> tuple[float, int, int]:
    """The value, kind and end of the number that starts at `at`. The kind is WORD if none does."""
    sign = _byte(text, at)
    at += sign == 45 or sign == 43
    start = at
    digits, left_out, at = _digits(text, at, 0)
    exponent, mark, byte = left_out, -1, _byte(text, at)
    if roles[byte] == MARK and (byte == 46 or 48 <= _byte(text, at + 1) <= 57):
        mark = at
        digits, left_out, at = _digits(text, at + 1, digits)
        exponent -= at - mark - 1 - left_out
        byte = _byte(text, at)
    if at - start == (mark >= 0):
        return 0.0, WORD, start
    kind = WHOLE
    if mark >= 0:
        kind = POINT if _byte(text, mark) == 46 else COMMA
        if byte == 35 and at == mark + 1:  # Visual C++ wrote 1.#INF and 1.#QNAN
            while roles[_byte(text, at + 1)] == PLAIN:
                at += 1
            return np.nan, WHOLE, at + 1
    if byte | 32 == 101 or byte | 32 == 100:  # e, or Fortran's d
        power_sign = _byte(text, at + 1)
        end = at + 1 + (power_sign == 45 or power_sign == 43)
        power = 0
        while 48 <= _byte(text, end) <= 57:
            power = min(power * 10 + _byte(text, end) - 48, 9999)
            end += 1
            at = end
        exponent += -power if power_sign == 45 else power
    elif at - mark == 4 and 0 < mark - start <= 3 and _byte(text, start) != 48:
        kind = MAYBE_POINT if kind == POINT else MAYBE_COMMA
    value = _scaled(digits, exponent) if exponent else float(digits)
    return -value if sign == 45 else value, kind, at


@_kernel
def _closing_quote(text: Bytes, at: int, roles: Bytes) -> int:
    """Where the field whose opening quote is at `at` closes, or -1 if that is a stray quote."""
    at += 1
    if roles[_byte(text, at)] == NEWLINE:  # a ditto mark
        return -1
    while at < len(text):
        if text[at] == 34:
            if _byte(text, at + 1) != 34:
                return at if roles[_byte(text, at + 1)] >= SPACE else -1
            at += 1
        at += 1
    return -1


@_kernel
def scan(
    text: Bytes,
    at: int,
    roles: Bytes,
    delimited: bool,
    values: NDArray[np.float64],
    kinds: Bytes,
    spans: Integers,
    bounds: Integers,
) -> tuple[int, int]:
    """Split whole lines from `at` into fields until the arrays are full, passing over blank ones.

    Row r has the fields from bounds[r] to bounds[r + 1]. Fields end at a SEPARATOR if `delimited`,
    and otherwise at a SPACE. Returns the number of rows and the place to go on from.
    """
    rows = fields = bounds[0] = 0
    last = SEPARATOR if delimited else SPACE
    while at < len(text):
        line = at
        owed = False  # a separator promises another field
        while True:
            while roles[_byte(text, at)] == SPACE:
                at += 1
            role = roles[_byte(text, at)]
            if role >= COMMENT and not owed:
                break
            if fields == len(values):
                return rows, line
            close = _closing_quote(text, at, roles) if role == QUOTE else -1
            start = at + (close >= 0)
            value, kind, stop = _number(text, start, roles)
            at = stop
            if close >= 0:
                kind = kind if stop == close else WORD
                stop, at = close, close + 1
            hidden = roles[_byte(text, at)] == TAIL
            while roles[_byte(text, at)] < last:
                if roles[_byte(text, at)] != SPACE:
                    kind = kind if hidden else WORD
                    stop = at + 1
                at += 1
            if stop == start:
                value, kind = np.nan, EMPTY
            elif kind == WORD:
                letters = start + (text[start] == 45 or text[start] == 43)
                word = 0
                for place in range(letters, min(stop, letters + 6)):
                    word = word << 8 | _byte(text, place) | 32
                value = float(word)
                for special in _NOT_FINITE:
                    if value == special and stop - letters <= 9:
                        value, kind = np.nan, WHOLE
            values[fields], kinds[fields] = value, kind
            spans[fields, 0], spans[fields, 1] = start, stop
            fields += 1
            owed = roles[_byte(text, at)] == SEPARATOR
            at += owed
        while roles[_byte(text, at)] != NEWLINE:
            at += 1
        at += 1
        if fields > bounds[rows]:
            rows += 1
            bounds[rows] = fields
    return rows, len(text)


@_kernel
def walk(
    data: Bytes, at: int, layout: Integers, big_endian: bool, places: Integers
) -> tuple[int, int]:
    """Step through binary records that hold lists, noting where some of their properties start.

    A row of `layout` is a property: the bytes in its list's length (0 if it is no list), the bytes
    in an item, and its column in `places` (or -1). Returns the whole records found, and their end.
    """
    for record in range(len(places)):
        for index in range(len(layout)):
            prefix, item, column = layout[index, 0], layout[index, 1], layout[index, 2]
            if column >= 0:
                places[record, column] = at
            length = 0 if prefix else 1
            for byte in range(prefix):
                length = length << 8 | _byte(data, at + (byte if big_endian else prefix - 1 - byte))
            at += prefix + length * item
            if not 0 <= length <= len(data) or at > len(data):
                return record, at
    return len(places), at


def warm_up() -> None:
    text = np.frombuffer(b"", np.uint8)
    table, bounds = np.empty((0, 3), np.int64), np.empty(1, np.int64)
    scan(text, 0, text, False, np.empty(0), np.empty(0, np.uint8), table, bounds)
    walk(text, 0, table, False, table)
