"""Imported once by the process that steps fork from, so that no step has to."""

import dagster_aws.s3  # noqa: F401
import redshift_connector  # noqa: F401

import sync_assets.defs.build
import sync_assets.defs.launch
import sync_assets.sources.oneroster.source
import sync_assets.sources.sql.source
import sync_assets.sync.audit
import sync_assets.sync.extraction.together
import sync_assets.sync.publish
import sync_assets.warehouse.connector  # noqa: F401
