"""The facts: tables, migrations and queries, on PostgreSQL and SQLite alike."""
