"""Naming and finding shapes by words, through pictures of them."""
