"""Files. Each format is read into, and written from, a table of a scratch DuckDB."""
