"""Random lives are written by release 0.1.0, migrated, compared and played on."""
