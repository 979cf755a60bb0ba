"""Stored shapes, in SQLite or PostgreSQL."""
