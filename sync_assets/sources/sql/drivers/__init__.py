"""One file for each driver. A driver is imported only when a URL asks for it."""

from importlib import import_module
from typing import NamedTuple

from sync_assets.errors import ConfigError, SyncError
from sync_assets.model.names import suggest
from sync_assets.sources.sql.drivers.base import Driver
from sync_assets.sources.sql.settings import SqlSourceConfig


class Scheme(NamedTuple):
    reader: str
    module: str
    driver: str
    install: str


_UNIXODBC = "Install unixODBC (Debian: apt-get install unixodbc; macOS: brew install unixodbc)"
_PSYCOPG = Scheme("psycopg (COPY to Arrow)", "psycopg", "Psycopg", "Run pip install 'psycopg[binary]'.")
_SQL_SERVER = Scheme("pyodbc", "pyodbc", "SqlServerOdbc", f"{_UNIXODBC}, or use mssql+mssqlpython://.")
_SCHEMES = {
    "mssql": _SQL_SERVER,
    "mssql+pyodbc": _SQL_SERVER,
    "mssql+mssqlpython": Scheme(
        "mssql-python (Arrow)",
        "mssql_python",
        "MssqlPython",
        "Run pip install 'sync-assets[mssql]'; on Debian it also needs libltdl7 and libgssapi-krb5-2.",
    ),
    "postgres": _PSYCOPG,
    "postgresql": _PSYCOPG,
    "postgresql+psycopg": _PSYCOPG,
    "postgresql+pyodbc": Scheme("pyodbc", "pyodbc", "PostgresOdbc", f"{_UNIXODBC}, or use postgresql://."),
}


def scheme_of(source: SqlSourceConfig) -> Scheme:
    name, separator, _ = source.url.url().partition("://")
    if name.lower() not in _SCHEMES or not separator:
        hint = suggest(name, (known for known in _SCHEMES if "+" in known)) if separator else ""
        raise ConfigError(
            f"{source.url.location}: expected a URL that starts with mssql+pyodbc://, mssql+mssqlpython://, "
            f"postgresql+psycopg:// or postgresql+pyodbc://.{hint}"
        )
    return _SCHEMES[name.lower()]


def load_driver(source: SqlSourceConfig) -> Driver:
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    scheme = scheme_of(source)
    try:
        url = make_url(source.url.url())
    except (ArgumentError, ValueError):
        raise ConfigError(
            f"{source.url.location}: not a URL of the form kind://user:password@host:port/database."
        ) from None
    try:
        module = import_module(f"{__name__}.{scheme.module}")
    except (ImportError, OSError) as error:
        raise SyncError(f"{source.url.location}: cannot load the driver: {error}", scheme.install) from None
    driver: Driver = getattr(module, scheme.driver)(url, source)
    return driver
