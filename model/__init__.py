"""From bytes to answers, in process: `load().classify("chair.stl")`."""

from pathlib import Path
from typing import TYPE_CHECKING

from .errors import AnyposeError, BundleError, DeviceError, InputError
from .runtime.resources import Device

if TYPE_CHECKING:
    from .pipeline import Model

__all__ = ["AnyposeError", "BundleError", "DeviceError", "InputError", "load"]


def load(bundle: str | Path | None = None, device: Device = "auto") -> "Model":
    """Load a bundle's folder, a shipped bundle by name, or the default ones, ready to answer."""
    # Imported here so that readers, and `--help`, do not wait for Numba and ONNX Runtime.
    from .pipeline import Defaults, Model
    from .runtime.bundle import Bundle

    return Model(Bundle.open(bundle), device) if bundle else Defaults(device)
