"""Fuzz the reader of one format with atheris, or `auto` for the choice of format as well.

    pip install atheris
    python tests/model/formats/fuzz.py ply -max_total_time=60

Further arguments go to libFuzzer. `check` is also what the property tests hold `read` to.
"""

import io
import os
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np


def check(data, format):
    """Reading gives a sound shape within the limits, or an `InputError`."""
    from anypose.model.errors import InputError
    from anypose.model.formats import read
    from anypose.model.limits import Limits

    limits = Limits(1 << 20, 100_000, 100_000, 1 << 24, 1000)
    try:
        shape = read(data, format=format, intrinsics=(500, 500, 8, 8), limits=limits)
    except InputError as error:
        assert 20 < len(str(error)) < 600
        assert "index is out of bounds" not in str(error)  # Numba's, under NUMBA_BOUNDSCHECK
        return False
    assert shape.points.dtype == np.float64
    assert 0 < len(shape.points) <= limits.max_points
    assert np.isfinite(shape.points).all()
    if shape.faces is not None:
        assert len(shape.faces) <= limits.max_faces
        assert ((shape.faces >= 0) & (shape.faces < len(shape.points))).all()
    return True


def main():
    import atheris

    target, *options = sys.argv[1:]
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as cache:
        os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": cache}
        import writers

        kernels = "anypose.model.formats.kernels"  # Numba cannot compile instrumented code
        with atheris.instrument_imports(include=["anypose"], exclude=[kernels]):
            from anypose.model import formats

            for module in Path(formats.__file__).parent.glob("[a-z]*.py"):
                __import__(f"{formats.__name__}.{module.stem}")
        formats.warm_up()

        for name, (format, data) in writers.every_file().items():
            table = target == "csv" and format in ("xyz", "pts", "tsv", "asc")
            if target == format == "3mf":  # the checksum would stop every change, so zip it after
                data = zipfile.ZipFile(io.BytesIO(data)).read("3D/main.model")
            if target in (format, "auto") or table:
                Path(corpus, name).write_bytes(data)

        def run(data):
            check(writers.package(data) if target == "3mf" else data, target.replace("auto", ""))

        # atheris itself leaks each comparison of arrays, up to 20 MB a second: keep runs short.
        guards = ["-timeout=10", "-rss_limit_mb=2048", "-max_len=8192"]
        atheris.Setup([sys.argv[0], *guards, *options, corpus], run)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
