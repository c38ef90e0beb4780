"""A OneRoster API as a source: its keys in sync.yaml, its collections, its client and its strategies."""
