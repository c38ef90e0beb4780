"""Finding the configs of the Dagster project in which the `sync-assets` command runs."""
