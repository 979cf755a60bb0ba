"""The one place where bytes become text."""

from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE

_UTF16 = (BOM_UTF16_LE, BOM_UTF16_BE)


def decode(data: bytes) -> str:
    return data.decode("utf-16" if data.startswith(_UTF16) else "utf-8", "replace")


def utf8(data: bytes) -> bytes:
    """A file as the scanning kernel takes it: without a byte-order mark, and not in UTF-16."""
    return decode(data).encode() if data.startswith(_UTF16) else data.removeprefix(BOM_UTF8)
