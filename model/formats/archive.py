"""The ZIP archives that hold 3MF, NPZ or a shape with its side files."""

from collections.abc import Iterator
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from ..errors import InputError
from ..limits import Limits


class Archive:
    """Unpacks members within the limit on unpacked bytes, which is for all of them together."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        try:
            self._zip = ZipFile(BytesIO(data))
        except (BadZipFile, ValueError, NotImplementedError) as error:
            raise InputError(
                "The file is not a whole ZIP archive. It is cut off or of another format: copy or "
                "export it again."
            ) from error
        self._limits = limits
        self._unpacked = 0
        self.names = self._zip.namelist()

    def size(self, name: str) -> int:
        return self._zip.getinfo(name).file_size

    def chunks(self, name: str, size: int = 1 << 20) -> Iterator[bytes]:
        member = self._zip.getinfo(name)
        if member.flag_bits & 1 or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise InputError(
                "The archive is encrypted, or compressed by a method other than deflate. Export it "
                "again with the default settings."
            )
        self._limits.check("unpacked_bytes", self._unpacked + member.file_size)
        with self._zip.open(member) as stream:  # which gives no more than the size declared
            while chunk := stream.read(size):
                self._unpacked += len(chunk)
                yield chunk
