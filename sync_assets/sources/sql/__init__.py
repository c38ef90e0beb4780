"""SQL Server and PostgreSQL as sources."""
