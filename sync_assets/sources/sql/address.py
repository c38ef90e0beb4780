"""Where a source's URL leads, in one spelling for every way of writing it."""

import os
import re

from sync_assets.sources.sql.settings import SqlSourceConfig

_ODBC_PAIR = re.compile(r"\s*([^=;]+?)\s*=\s*(?:\{((?:[^}]|\}\})*)\}|([^;]*))")
_HOST_OPTIONS = ("host", "hostaddr", "server", "servername", "address", "addr")


def url_settings(source: SqlSourceConfig) -> dict[str, str]:
    """The URL's host, port and options under lower-case names, with those in `odbc_connect`."""
    from sqlalchemy import make_url

    url = make_url(source.url.url())
    given = {name.lower(): ",".join(values) for name, values in url.normalized_query.items()}
    if whole := given.get("odbc_connect"):
        # Of two equal keywords, the first counts.
        pairs = reversed(_ODBC_PAIR.findall(whole))
        return {name.lower(): braced.replace("}}", "}") or plain.strip() for name, braced, plain in pairs}
    return {"host": url.host or "", "port": str(url.port or ""), **given}


def address(source: SqlSourceConfig, default_port: int) -> str:
    """`host:port`, or the name of the ODBC data source or libpq service that stands for them."""
    settings = url_settings(source)
    host = next(filter(None, map(settings.get, _HOST_OPTIONS)), None)
    if host is None and (name := settings.get("dsn") or settings.get("service")):
        return name
    host = (host or os.environ.get("PGHOST") or "localhost").lower().removeprefix("tcp:")
    port = settings.get("port") or default_port
    if with_port := re.fullmatch(r"([^,]+?)\s*,\s*(\d+)", host):
        host, port = with_port.groups()
    return f"{host}:{port}"
