#!/bin/sh
# One month's release from PostgreSQL. Usage: release.sh 2025-01
# The connection comes from PPUM_DB or libpq's variables, and the password from ~/.pgpass.
# Each export repeats the rows of the earlier ones exactly, so comparing two of them shows no edit.
set -eu
month=$1
policy=$(dirname "$0")/policy.toml
mkdir -p outbox private

ppum-sql sanitize --policy "$policy" --strict
ppum-sql export --policy "$policy" --to "outbox/$month/"
ppum-sql report --policy "$policy" --to "private/report-$month.html"
