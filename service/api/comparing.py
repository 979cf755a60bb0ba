"""The route that lays one shape on another."""

from fastapi import APIRouter

router = APIRouter(prefix="/v1", tags=["shapes"])
