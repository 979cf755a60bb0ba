"""Pictures, previews and coloured files."""
