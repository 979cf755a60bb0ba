"""A module for each family of routes."""
