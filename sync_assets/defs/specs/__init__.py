"""How a config appears in Dagster: its asset specs, names and partitions."""
