"""The components of an assembly."""
