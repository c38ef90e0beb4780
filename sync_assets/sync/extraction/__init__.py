"""The steps of an extraction: planning it, moving its rows to S3, and committing it to the log."""
