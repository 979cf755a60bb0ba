"""What can be wrong with an input, a bundle or a device. Each message names cause and remedy."""


class AnyposeError(Exception):
    """A fault that the user can put right."""


class InputError(AnyposeError, ValueError):
    """The input cannot be read rightly, or holds no usable shape."""


class UnknownFormatError(InputError):
    """The input's format is not known, or needs an extra that is not installed."""


class LimitError(InputError):
    """The input is past a stated limit."""


class BundleError(AnyposeError):
    """The model bundle is missing, damaged or of a newer format."""


class DeviceError(AnyposeError):
    """The device that was asked for does not work."""
