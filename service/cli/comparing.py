"""`anypose compare` and `duplicates`. They need no server."""

COMMANDS = ()
