"""Imported once by the process that a service's workers are forked from.

It compiles every kernel, or loads it from the cache, so that no request waits for that.
"""

from importlib import import_module
from pkgutil import iter_modules

from . import tasks, worker_process  # noqa: F401

for _module in iter_modules(tasks.__path__):
    import_module(f"{tasks.__name__}.{_module.name}").warm_up()
