"""What Dagster's records say about tables."""
