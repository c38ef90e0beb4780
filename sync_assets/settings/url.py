"""Finding the login in a database URL whose password may not be percent-encoded.

SQLAlchemy parses the result. Given the URL as typed, it would take a part of a password with an @ for the host.
"""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote

from sync_assets.errors import keep_secret

_LOGIN = re.compile(r"(?P<user>[^:/?]*)(?::(?P<password>.*))?", re.DOTALL)
_ADDRESS = re.compile(
    r"(?:\[[^\]@/?]*\]|[^@/?:&=;]*)(?::(?P<port>\d+))?(?:/(?P<database>[^@?]*+(?:@[^@?/:]*)?))?(?:\?(?P<options>.*))?",
    re.DOTALL,
)
_MAY_HOLD_AT = {"user", "uid", "password", "pwd", "sslpassword", "app", "application_name", "odbc_connect"}
_SECRET_OPTION = re.compile(r"(?i)(?:\bpwd|password)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))")


class UnclearLogin(ValueError):
    """The URL has no reading, or several that lead to different hosts."""


class _Reading(NamedTuple):
    login: re.Match[str] | None
    address: re.Match[str]

    @property
    def options_with_at(self) -> set[str]:
        options = (self.address["options"] or "").split("&")
        return {option.partition("=")[0].lower() for option in options if "@" in option}

    @property
    def is_bare_host(self) -> bool:
        return not any(self.address.groups())


def with_encoded_login(url: str) -> str:
    """The URL with only one reading left. Its passwords are kept as secrets."""
    scheme, separator, rest = url.partition("://")
    if separator and "@" in rest:
        login, address = _only_reading(rest)
        server, mark, options = address.group().partition("?")
        url = f"{scheme}://{_encoded(login)}{server}{mark}{options.replace('@', '%40')}"
    for name, value in parse_qsl(url.partition("?")[2]):
        for braced, bare in _SECRET_OPTION.findall(f"{name}={value}"):
            keep_secret(braced.replace("}}", "}") or bare)
        if name.lower() in ("password", "pwd"):
            keep_secret(value)
    return url


def _only_reading(text: str) -> _Reading:
    """Any `@` may end the login, and so may none, if all of them stand in the database's name or in options."""
    readings = []
    for end in (-1, *(found.start() for found in re.finditer("@", text))):
        login = _LOGIN.fullmatch(text[:end]) if end >= 0 else None
        address = _ADDRESS.fullmatch(text[end + 1 :])
        if address and (login or end < 0):
            readings.append(_Reading(login, address))
    readings = [r for r in readings if not any("@" in name for name in r.options_with_at)]
    if len(readings) == 1:
        return readings[0]
    # In ?user=me@example.org, what follows the @ is no host.
    if readings and readings[0].options_with_at <= _MAY_HOLD_AT:
        first, *others = readings
        if "@" not in (first.address["database"] or "") and all(r.is_bare_host for r in others):
            return first
    raise UnclearLogin


def _encoded(login: re.Match[str] | None) -> str:
    if login is None:
        return ""
    user = quote(unquote(login["user"]), safe="")
    if login["password"] is None:
        return f"{user}@"
    typed = keep_secret(login["password"])
    decoded = unquote(typed)
    # Where a % does not decode to text, the password was not encoded.
    password = typed if "\ufffd" in decoded or "\0" in decoded else keep_secret(decoded)
    return f"{user}:{quote(password, safe='')}@"
