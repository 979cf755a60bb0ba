"""Takes the place of `preload` in a service, whose workers also compare and draw."""

from importlib import import_module

from ...model import matching
from ...model.render import pictures

matching.warm_up()  # first, as the service itself is compiling the others meanwhile
pictures.warm_up()
import_module(".preload", __package__)
