"""Which models are in a scan, how many times, and in which pose."""
