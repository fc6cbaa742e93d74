"""Hide profitable bundles in DuckDB or PostgreSQL sales data before sharing it."""
