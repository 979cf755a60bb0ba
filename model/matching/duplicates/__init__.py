"""Groups of duplicates among many shapes."""
