"""Collections of shapes: `Library` embeds and compares, and a `Store` keeps and searches."""
