"""The Dagster objects. `build.py` puts them together, and is the place to start reading."""
