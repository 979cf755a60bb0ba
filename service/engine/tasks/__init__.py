"""The tasks. Each module has a `warm_up`, which reaches every kernel that its tasks use."""
