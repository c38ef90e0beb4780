"""What can be said about the order of ids without knowing the server's collation."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise

_DIGITS = re.compile(r"[0-9]*")


def skeleton(id_: str) -> str:
    """An id without case, accents, blanks or punctuation. Ids that any collation finds equal have the same one."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", id_).casefold()))


def first_descent(ids: Sequence[str]) -> tuple[str, str] | None:
    """Two neighbours that no collation would put in this order."""
    if ids == sorted(ids):
        return None
    return next(((a, b) for a, b in pairwise(ids) if a > b and _descends(a.lower(), b.lower())), None)


def _descends(a: str, b: str) -> bool:
    if a <= b:
        return False
    at = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), len(b))
    if at == len(b):
        return bool(skeleton(a[at:])) and a.isascii()
    deciding = a[at] + b[at]
    if not (deciding.isascii() and deciding.isalnum()):
        return False
    # A numeric collation puts 9 before 10.
    return not deciding.isdigit() or _digits(a, at) >= _digits(b, at)


def _digits(text: str, at: int) -> int:
    run = _DIGITS.match(text, at)
    return len(run[0]) if run else 0
