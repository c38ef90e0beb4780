"""The two assets of each table."""
