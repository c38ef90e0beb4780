"""What pyodbc and mssql-python have in common: connection strings, and how many rows to ask for."""

from collections.abc import Mapping

from sqlalchemy import URL

from sync_assets.model.arrow import BATCH_BYTES
from sync_assets.sources.sql.drivers.base import Widths

_MOST_ROWS = 8_192
_ROWS_OF_ANY_SIZE = 32


def placeholder(_: str) -> str:
    return "?"


def rows_per_fetch(widths: Widths) -> int:
    """So few that memory stays flat even if every value suddenly has its greatest size."""
    sized = max(1, 2 * BATCH_BYTES // max(1, sum(width or 0 for width in widths)))
    return min(sized, _ROWS_OF_ANY_SIZE if None in widths else _MOST_ROWS)


def url_options(url: URL) -> dict[str, str]:
    return {key.lower(): values[-1] for key, values in url.normalized_query.items()}


def sql_server_options(url: URL) -> dict[str, str | None]:
    """The ODBC keywords of a SQL Server URL: `host\\instance` and `host,port` work, and no user means Kerberos.

    SQLAlchemy's dialects do not serve here. With mssql-python a password would lose its outer blanks, and with
    pyodbc a host without a database would be taken for a DSN even beside `?driver=`.
    """
    given = url_options(url)
    port = url.port or given.pop("port", None)
    signs_in = url.username or "authentication" in given
    return {
        "server": url.host and (f"{url.host},{port}" if port else url.host),
        **url.translate_connect_args(username="uid", password="pwd", host=None, port=None),
        "trusted_connection": None if signs_in else "yes",
        **given,
    }


def connection_string(options: Mapping[str, object]) -> str:
    return ";".join(f"{key}={_escaped(str(value))}" for key, value in options.items() if value)


def _escaped(value: str) -> str:
    """Braces also keep outer blanks, and stop psqlODBC from decoding + and %."""
    plain = value == value.strip() and set(value).isdisjoint(";{}+%=")
    return value if plain else "{" + value.replace("}", "}}") + "}"
