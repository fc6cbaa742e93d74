-- What replaces a statement <topic>.<name> on DuckDB 1.x, under the name <topic>_<name>.

-- name: catalog_hazards
-- There are no triggers.
SELECT '', '' WHERE false;
