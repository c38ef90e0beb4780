"""A row as one text, which Redshift and Arrow write alike and which no other row has.

No text rests on how Redshift prints a time or a float, since that depends on its settings and drops digits.

A control character parts the values. No value of the source may hold it, so a row of the target that does has more of
them than any row of the source. A random salt begins each row, and stands for NULL in a column of text.
"""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from sync_assets.model.schema import Type
from sync_assets.model.texts import as_text

T = TypeVar("T")

# These two keep a text under Redshift's 65,535 bytes. What is longer is replaced by its MD5.
_VALUE_BYTES = 600
_VALUES_AT_ONCE = 100

_SMALLEST, _LARGEST = 1e-280, 1e280
"""The floats that can be scaled to a whole number without overflow."""
_LN_2 = 0.693147
"""It is a little off, so that no power of two lies where two libraries' logarithms could round apart."""
_SHIFT = 54
"""A float has 53 binary digits, and the exponent that the logarithm gives may be one too high."""

_SEPARATOR = "\x1f"
_END = "."
"""Ends what is hashed, since Redshift takes trailing blanks for nothing in some places."""
_EPOCH = "CAST('1970-01-01 00:00:00' AS TIMESTAMP)"


class NoText(Exception):
    """A value that Redshift cannot write exactly."""


def row_sql(values: Sequence[tuple[str, Type]], salt: str) -> str:
    """The text of a row of the target, from the expressions and types of its values."""
    texts = [
        _text_sql(value, type_, salt) if type_.kind == "text" else f"COALESCE({_value_sql(value, type_)}, '')"
        for value, type_ in values
    ]
    joined = f" || CAST(CHR({ord(_SEPARATOR)}) AS VARCHAR) || ".join
    if len(texts) > _VALUES_AT_ONCE:
        texts = [f"MD5({joined(group)} || '{_END}')" for group in _groups(texts)]
    return joined([f"'{salt}'", *texts, f"'{_END}'"])


def row_texts(values: Sequence[tuple[pa.Array, Type]], salt: str) -> pa.Array:
    """The same texts for rows of the source."""
    texts = [
        _text_texts(array, salt) if type_.kind == "text" else _value_texts(array, type_)
        for array, type_ in values
    ]
    if len(texts) > _VALUES_AT_ONCE:
        texts = [_md5(_ended(_joined(*group))) for group in _groups(texts)]
    return _joined(salt, *texts, _END)


def _ended(texts: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(texts, _END, "")


def _text_sql(value: str, type_: Type, salt: str) -> str:
    if type_.length is None or type_.length > _VALUE_BYTES:
        hashed = f"'{salt}' || MD5({value} || '{_END}')"
        value = f"CASE WHEN OCTET_LENGTH({value}) > {_VALUE_BYTES} THEN {hashed} ELSE {value} END"
    return f"COALESCE({value}, '{salt}')"


def _text_texts(array: pa.Array, salt: str) -> pa.Array:
    if (long := pc.greater(pc.binary_length(array), _VALUE_BYTES).fill_null(False)).true_count:
        hashes = pc.binary_join_element_wise(salt, _md5(_ended(array.filter(long))), "")
        array = pc.replace_with_mask(array, long, hashes)
    if _has_separator(array):
        raise NoText(f"a text has the control character U+{ord(_SEPARATOR):04X}")
    return array.fill_null(salt)


def _has_separator(array: pa.Array) -> bool:
    """A search of all its bytes at once takes a tenth of the time, but also sees what lies beneath a NULL."""
    data = pa.concat_arrays([array]).buffers()[2].to_pybytes()
    return _SEPARATOR.encode() in data and bool(pc.match_substring(array, _SEPARATOR).true_count)


def _value_sql(value: str, type_: Type) -> str:
    match type_.kind:
        case "bool":
            return f"CASE WHEN {value} THEN 'true' WHEN NOT {value} THEN 'false' END"
        case "binary":
            size, most = f"OCTET_LENGTH({value})", _VALUE_BYTES // 2
            return (
                f"CASE WHEN {size} <= {most} THEN 'x' || TO_HEX({value}) WHEN {size} > {most} THEN 'long' END"
            )
        case "float32":
            return _float_sql(f"CAST({value} AS DOUBLE PRECISION)")
        case "float64":
            return _float_sql(value)
        case "date":
            value = f"DATEDIFF(day, CAST('1970-01-01' AS DATE), {value})"
        case "time":
            value = f"DATEDIFF(microsecond, CAST('00:00:00' AS TIME), {value})"
        case "timestamp":
            value = f"DATEDIFF(microsecond, {_EPOCH}, {value})"
        case "timestamptz":
            value = f"DATEDIFF(microsecond, {_EPOCH}, {value} AT TIME ZONE 'UTC')"
    return f"CAST({value} AS VARCHAR)"


def _value_texts(array: pa.Array, type_: Type) -> pa.Array:
    match type_.kind:
        case "binary":
            if pc.greater(pc.binary_length(array), _VALUE_BYTES // 2).true_count:
                raise NoText(f"a binary value has over {_VALUE_BYTES // 2} bytes")
            return pc.binary_join_element_wise("x", as_text(array, type_), "")
        case "float32" | "float64":
            return _float_texts(array.cast(pa.float64()))
        case "date":
            return array.view(pa.int32()).cast(pa.string())
        case "time":
            return _microseconds(array).cast(pa.string())
        case "timestamp" | "timestamptz":
            return array.view(pa.int64()).cast(pa.string())
    return as_text(array, type_)


def _float_sql(value: str) -> str:
    """A power of two, and the whole number that the float is in its units. That loses no digit."""
    low, high, ln_2, two = (f"CAST('{n}' AS DOUBLE PRECISION)" for n in (_SMALLEST, _LARGEST, _LN_2, 2))
    exponent = f"FLOOR(LN(ABS({value})) / {ln_2})"
    numbers = f"CAST({exponent} AS INTEGER)", f"CAST({value} * POWER({two}, {_SHIFT} - {exponent}) AS BIGINT)"
    scaled = " || 'p' || ".join(f"CAST({number} AS VARCHAR)" for number in numbers)
    return (
        f"CASE WHEN ABS({value}) BETWEEN {low} AND {high} THEN {scaled} "
        f"WHEN {value} = 0 THEN '0' ELSE CAST({value} AS VARCHAR) END"
    )


def _float_texts(array: pa.Array) -> pa.Array:
    size = pc.abs(array)
    scalable = pc.and_(pc.greater_equal(size, _SMALLEST), pc.less_equal(size, _LARGEST))
    numbers = pc.if_else(scalable, array, 1.0)
    exponent = pc.floor(pc.divide(pc.ln(pc.abs(numbers)), _LN_2))
    whole = pc.multiply(numbers, pc.power(2.0, pc.subtract(float(_SHIFT), exponent)))
    texts = pc.binary_join_element_wise(
        *(n.cast(pa.int64()).cast(pa.string()) for n in (exponent, whole)), "p"
    )
    if not (others := pc.invert(scalable).fill_null(False)).true_count:
        return texts
    rest = array.filter(others)
    if pc.and_(pc.is_finite(rest), pc.not_equal(rest, 0.0)).true_count:
        raise NoText(f"a float lies outside {_SMALLEST} to {_LARGEST}")
    # Adding zero takes the sign from -0, which equals 0.
    return pc.replace_with_mask(texts, others, as_text(pc.add(rest, 0.0), Type(kind="float64")))


def _microseconds(times: pa.Array) -> pa.Array:
    """The microseconds since midnight of texts such as 23:59:59.000001."""
    total = pa.scalar(0, pa.int64())
    for start, stop, factor in ((0, 2, 1), (3, 5, 60), (6, 8, 60), (9, 15, 1_000_000)):
        part = pc.utf8_slice_codeunits(times, start, stop).cast(pa.int64())
        total = pc.add(pc.multiply(total, factor), part)
    return total


def _groups(texts: list[T]) -> list[list[T]]:
    return [texts[first : first + _VALUES_AT_ONCE] for first in range(0, len(texts), _VALUES_AT_ONCE)]


def _joined(*texts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*texts, _SEPARATOR, null_handling="replace", null_replacement="")


def _md5(texts: pa.Array) -> pa.Array:
    values = texts.view(pa.binary()).to_pylist()
    return pa.array([hashlib.md5(value, usedforsecurity=False).hexdigest() for value in values], pa.string())
