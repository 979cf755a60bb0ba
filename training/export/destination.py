"""Where a run's bundle and report go. Without --force, a run replaces only what it wrote itself."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from ...model.outputs import OutputError, Outputs
from ...model.runtime.bundle import GRAPH, MANIFEST, WEIGHTS
from ..optimise.trainer import Run


@dataclass(frozen=True)
class Destination:
    folder: Path
    outputs: Outputs

    @classmethod
    def of(cls, folder: Path, run: Run, force: bool) -> Self:
        identity = hashlib.sha256(ascii(replace(run, minutes=0)).encode()).hexdigest()
        return cls(folder, Outputs(f"anypose-train {identity}", force))

    @property
    def report(self) -> Path:
        return Path(f"{self.folder}.report.html")

    def check(self) -> None:
        for path in (*self._bundle_files(), self.report):
            try:
                self.outputs.check(path)
            except OutputError as error:
                raise OutputError(
                    f"{path} exists, and is not as this run wrote it. Choose another --out, or add "
                    "--force to replace it."
                ) from error

    def finish(self, page: str) -> None:
        """Note the bundle, which has just been written, as this run's, and add the report."""
        for path in self._bundle_files():
            replace(self.outputs, force=True).write(path, path.read_bytes())
        self.outputs.write(self.report, page.encode())

    def _bundle_files(self) -> list[Path]:
        return [self.folder / name for name in (MANIFEST, GRAPH, WEIGHTS)]
