"""The operations on a table. Each takes the table's log on S3, its target in the warehouse, and the run."""
