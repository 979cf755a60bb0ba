"""Imported once by the process that workers are forked from."""

from ...model import formats, preparation
from ...model.runtime.bundle import Bundle
from . import tasks  # noqa: F401  (holds the functions that workers are asked to run)

formats.warm_up()
preparation.warm_up(Bundle.open().manifest.geometry)
