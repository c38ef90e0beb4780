"""The Redshift Data API, as far as boto3 needs it to run statements on the stand-in."""

from sync_assets.local.data_api.server import serve_data_api

__all__ = ["serve_data_api"]
