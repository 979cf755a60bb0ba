"""Importing a model of pictures and words as a bundle."""
