"""Redshift: its SQL, and the two ways to run it."""

from sync_assets.settings.warehouse import WarehouseConfig
from sync_assets.warehouse.executor import Executor


def open_warehouse(config: WarehouseConfig) -> Executor:
    # Each client library takes a noticeable time to import, and a process needs one at most.
    if config.via == "data_api":
        from sync_assets.warehouse.data_api import DataApi

        return DataApi(config)
    from sync_assets.warehouse.connector import Connector

    return Connector(config)
