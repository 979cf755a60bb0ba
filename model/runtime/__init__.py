"""Bundles, sessions and devices."""
