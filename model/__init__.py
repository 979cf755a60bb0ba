"""From bytes to answers, in process: `load().classify("chair.stl")`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .errors import AnyposeError, BundleError, DeviceError, InputError
from .runtime.resources import Device

if TYPE_CHECKING:
    from .pipeline import Model

# Each is imported on first use, so that readers, and `--help`, wait for no Numba or ONNX Runtime.
_MODULES = {
    "compare": ".comparison",
    "components": ".assemblies",
    "detect": ".scenes.detection",
    "locate": ".scenes.locating.api",
    "find_duplicates": ".comparison",
}

__all__ = ["AnyposeError", "BundleError", "DeviceError", "InputError", "load", *_MODULES]


def load(bundle: str | Path | None = None, device: Device = "auto") -> Model:
    """Load a bundle's folder, a shipped bundle by name, or the default ones, ready to answer."""
    from .pipeline import Defaults, Model
    from .runtime.bundle import Bundle

    return Model(Bundle.open(bundle), device) if bundle else Defaults(device)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name], __name__), name)
