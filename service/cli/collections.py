"""The commands that talk to a running service."""

COMMANDS = ()
