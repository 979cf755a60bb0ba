"""Imported once by the process that workers are forked from."""

from ..model import formats, preparation
from ..model.geometry.settings import GeometrySettings
from . import engine  # noqa: F401  (holds the functions that workers are asked to run)

formats.warm_up()
preparation.warm_up(GeometrySettings())
