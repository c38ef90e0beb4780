"""What the tests' hosts are made of."""

import dagster as dg

from sync_assets import SyncTranslator

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Renamed(SyncTranslator):
    """Gives keys that are no Python identifiers, and share nothing with the default ones."""

    def get_asset_spec(self, asset):
        key = ["our-lake" if asset.kind == "s3" else "our-warehouse", f"{asset.source}.{asset.table}"]
        return super().get_asset_spec(asset).replace_attributes(key=key)


class Unused(dg.IOManager):
    def handle_output(self, context, obj):
        raise AssertionError(f"the host's IO manager was given {context.asset_key}")

    def load_input(self, context):
        raise AssertionError(f"the host's IO manager was asked for {context.asset_key}")


def document(source="shop", **settings):
    """A config that is loaded and never run."""
    return {
        "landing": {"bucket": "example"},
        "warehouse": {"via": "data_api", "workgroup": "example", "database": "dev", "iam_role": "default"},
        "alerts": {"webhook": "${WEBHOOK}"},
        "sources": {
            source: {
                "type": "sql",
                "url": "${SOURCE_URL}",
                "timezone": "UTC",
                "start": "2026-09-01",
                "defaults": {"cursor": "stamp", "deletes": "remove"},
                "tables": {"Sales.Order": {}, "Sales.Line": {}},
                **settings,
            }
        },
    }
