"""The steps of `verify`: reading the source whole, comparing it, and landing the differences."""
