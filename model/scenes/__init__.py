"""Splitting a scan into objects, and locating models in it."""
