"""Meshes and clouds, made ready to be measured against."""
