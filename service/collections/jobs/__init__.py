"""Long work on a collection."""
