"""Text with ${NAME} in it, which is read from the environment when first needed."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

from pydantic_core import CoreSchema, core_schema

from sync_assets.errors import ConfigError, keep_secret
from sync_assets.model.names import suggest
from sync_assets.settings.url import UnclearLogin, with_encoded_login

_VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)\}")


def escaped(text: str) -> str:
    """What to write in sync.yaml to get this very text."""
    return _VARIABLE.sub(r"$\1${\2}", text)


@dataclass(frozen=True)
class Template:
    text: str = field(repr=False)
    location: str = field(default="sync.yaml", compare=False)
    """The file, line and keys by which a message names this value."""

    def get(self) -> str:
        return self._fill(lambda value, _: value)

    def secret(self) -> str:
        return keep_secret(self.get())

    def integer(self) -> int:
        value = self.get().strip()
        if not value.isdecimal() or len(value) > 9:
            raise ConfigError(f"{self.location}: expected a whole number.")
        return int(value)

    def url(self) -> str:
        """A database URL with its login percent-encoded, however the password was written."""
        in_login = range(self.text.find("://") + 1 or len(self.text), self.text.rfind("@"))
        url = self._fill(lambda value, at: quote(value, safe="") if at in in_login else value).strip()
        try:
            return with_encoded_login(url)
        except UnclearLogin:
            raise ConfigError(
                f"{self.location}: not a URL of the form kind://user:password@host:port/database, or it is unclear "
                "where its password ends. In the password and after the host, write @ as %40, / as %2F and ? as "
                "%3F. Or keep the password in a variable of its own, where it may hold anything: "
                "kind://user:${PASSWORD}@host."
            ) from None

    def _fill(self, encode: Callable[[str, int], str]) -> str:
        def value(found: re.Match[str]) -> str:
            escaped, name = found.groups()
            if escaped:
                return found.group()[1:]
            if not os.environ.get(name):
                state = "is empty" if name in os.environ else "is not set"
                hint = suggest(
                    name, (n for n in os.environ if n != name and n[:3].upper() == name[:3].upper())
                )
                raise ConfigError(
                    f"{self.location}: the environment variable {name} {state}.{hint} "
                    "Export it where Dagster runs, or put it in .env."
                )
            return encode(os.environ[name], found.start())

        return _VARIABLE.sub(value, self.text)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> CoreSchema:
        def accept(value: object) -> Template:
            if value is None:
                raise ValueError("this key has no value. Give it one, or take it out")
            if isinstance(value, bool) or not isinstance(value, Template | str | int):
                raise ValueError("expected text")
            return value if isinstance(value, Template) else Template(str(value))

        return core_schema.no_info_plain_validator_function(accept)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
        return {"type": ["string", "number"]}
