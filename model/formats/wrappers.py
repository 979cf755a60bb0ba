"""A gzipped file, or a ZIP of one shape with its side files."""

import json
import posixpath
import zlib
from base64 import b64encode
from collections.abc import Callable
from gzip import BadGzipFile, GzipFile
from io import BytesIO
from urllib.parse import unquote
from zipfile import BadZipFile

from ..errors import InputError, UnknownFormatError
from ..limits import Limits
from . import foreign
from .archive import Archive
from .encoding import decode, utf8
from .faults import damaged
from .names import MODULES, is_litter, suffix_of
from .signature import GZIP, is_depth_image

# Beside a shape's own file, these are more likely notes, lists of parts, buffers and textures.
_SIDE_FILES = {"csv": 1, "tsv": 1, "asc": 1, "npy": 1, "npz": 1, "bin": 2, "png": 2, "txt": 3}


def unwrap(data: bytes, format: str | None, name: str | None, limits: Limits) -> tuple[bytes, str]:
    """The bytes and the name of the file within. `format` is that file's, if it is known."""
    try:
        if data.startswith(GZIP):
            return _gunzip(data, limits), (name or "").strip().lower().removesuffix(".gz")
        archive = Archive(data, limits)
        name = _only_shape(archive, format)
        data = b"".join(archive.chunks(name, 1 << 24))
        return _with_buffers(data, name, archive) if suffix_of(name) == "gltf" else data, name
    except InputError:
        raise
    except (
        EOFError,
        ValueError,
        BadGzipFile,
        BadZipFile,
        zlib.error,
        NotImplementedError,
    ) as error:
        raise InputError(
            "The file does not unpack. It is cut off or damaged: copy or compress it again."
        ) from error


def shapes_among(names: list[str], head_of: Callable[[str], bytes]) -> list[str]:
    """The members of a ZIP that could be its shape, less those that would be side files."""
    ranks: dict[int, list[str]] = {}
    for name in names:
        suffix = suffix_of(name)
        litter = any(is_litter(part) for part in name.split("/") if part != ".")
        if MODULES.get(suffix, "wrappers") != "wrappers" and not litter:
            ranks.setdefault(_SIDE_FILES.get(suffix, 0), []).append(name)
    for _, ranked in sorted(ranks.items()):
        if found := [n for n in ranked if suffix_of(n) != "png" or is_depth_image(head_of(n))]:
            return found
    return []


def _gunzip(data: bytes, limits: Limits) -> bytes:
    unpacked = BytesIO()
    with GzipFile(fileobj=BytesIO(data)) as stream:
        while chunk := stream.read(1 << 20):
            limits.check("unpacked_bytes", unpacked.tell() + len(chunk))
            unpacked.write(chunk)
    return unpacked.getvalue()


def _only_shape(archive: Archive, format: str | None) -> str:
    names = [n for n in archive.names if not format or MODULES.get(suffix_of(n)) == MODULES[format]]
    found = shapes_among(names or archive.names, lambda name: next(archive.chunks(name, 32), b""))
    if len(found) > 1:
        raise InputError(
            f"The ZIP holds {len(found):,} shapes ({', '.join(found[:5])[:200]}). Unpack it, and "
            "send them one by one."
        )
    if not found or suffix_of(found[0]) == "txt":  # which may be a note beside a native file
        for name in sorted(archive.names, key=archive.size, reverse=True)[:1]:
            foreign.refuse_suffix(suffix_of(name))
    if not found:
        raise UnknownFormatError(
            "The ZIP holds no file of a known format, other than further archives. Send the "
            "shape's own file."
        )
    return found[0]


def _with_buffers(data: bytes, name: str, archive: Archive) -> bytes:
    """A glTF that holds the buffers which lay beside it."""
    members = {posixpath.normpath(member).lower(): member for member in archive.names}
    try:
        tree = json.loads(decode(utf8(data)))
        for buffer in tree.get("buffers", []):
            if (uri := buffer.get("uri", "data:")).startswith("data:"):
                continue
            path = posixpath.join(posixpath.dirname(name), unquote(uri).replace("\\", "/"))
            if member := members.get(posixpath.normpath(path).lower()):
                content = b64encode(b"".join(archive.chunks(member, 1 << 24)))
                buffer["uri"] = f"data:application/octet-stream;base64,{decode(content)}"
    except InputError:
        raise
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise damaged("The glTF in the ZIP is not valid") from error
    return json.dumps(tree).encode()
