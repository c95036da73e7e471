"""The facts: tables, migrations and queries, on PostgreSQL and SQLite alike."""

from duely import real_time as real_time
