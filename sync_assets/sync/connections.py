"""The connections of one config to S3 and to the warehouse."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from sync_assets.config import Config
from sync_assets.settings import TableConfig

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

    from sync_assets.landing.log import Log
    from sync_assets.landing.store import Folder
    from sync_assets.warehouse.executor import Executor
    from sync_assets.warehouse.target import Target


class Connections:
    """Gives each table its log and its target.

    A connection is opened, and its library imported, when it is first used, since loading the definitions needs
    neither. Leaving a `with` closes them.
    """

    def __init__(self, config: Config, s3_client: Callable[[], "S3Client"]) -> None:
        self.config = config
        self._s3_client = s3_client

    @cached_property
    def root(self) -> "Folder":
        """The folder under which all logs lie."""
        from sync_assets.landing.root import open_root

        landing = self.config.landing
        return open_root(landing.bucket.get(), landing.prefix.get(), self._s3_client)

    @cached_property
    def warehouse(self) -> "Executor":
        from sync_assets.warehouse import open_warehouse

        return open_warehouse(self.config.warehouse)

    def log(self, table: TableConfig) -> "Log":
        from sync_assets.landing.root import log_of

        return log_of(self.root, table)

    def target(self, table: TableConfig) -> "Target":
        from sync_assets.warehouse.target import Target

        return Target(self.warehouse, table)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "warehouse" in self.__dict__:
            self.warehouse.close()
