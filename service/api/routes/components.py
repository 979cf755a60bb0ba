"""Routes."""

from ..routing import shapes_router

router = shapes_router()
