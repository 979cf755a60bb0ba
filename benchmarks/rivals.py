"""Throughput against LitServe, a general model server. It needs `pip install litserve trimesh`.

    python benchmarks/rivals.py

LitServe hosts the whole pipeline, and then the ONNX graph behind preparation as it is usually
written. Each gets the best of several settings that its docs advise. The exit code is 1 if a target
is missed.
"""

from harness import Table, clouds, form, ply, rate, service

# isort: split
import argparse
import io
import sys
from typing import Any

import litserve
import numpy as np
import trimesh
from fastapi import Request
from scipy.spatial import KDTree

from anypose.model import load
from anypose.model.answers import Analysis
from anypose.model.formats import read
from anypose.model.geometry.global_frame import facing_planes
from anypose.model.geometry.local_frames import flatness
from anypose.model.geometry.patches import Patches
from anypose.model.geometry.settings import GeometrySettings
from anypose.model.geometry.surroundings import surroundings
from anypose.model.preparation import prepare
from anypose.model.runtime.resources import cpu_count
from anypose.model.runtime.session import Inference

TUNINGS = [[], ["--fast"], ["--fast", "--batch=4"], ["--fast", "--batch=4", "--servers=1"]]


def usual_patches(data: bytes, settings: GeometrySettings) -> Patches:
    """What `make_patches` gives, less the cleaning, in plain NumPy and SciPy.

    The two steps that have no usual form are anypose's compiled ones, which favours the rival.
    """
    points = np.asarray(trimesh.load(io.BytesIO(data), "ply", process=False).vertices, "f4")
    rows, gaps = [0], np.full(len(points), np.inf, "f4")
    for _ in range(settings.points - 1):
        offsets = points - points[rows[-1]]
        gaps = np.minimum(gaps, np.einsum("ij,ij->i", offsets, offsets))
        rows.append(gaps.argmax())
    cloud = points[rows] - points[rows].mean(axis=0)
    cloud = cloud @ np.linalg.svd(cloud, full_matrices=False).Vh.T / cloud.std() / 3**0.5
    centres, tokens = cloud[: settings.centres], cloud[: settings.tokens]
    lengths, near = KDTree(cloud).query(centres, settings.patch_size)
    offsets, reach = cloud[near] - centres[:, None], lengths[:, -1:]
    values, vectors = np.linalg.eigh((offsets * (reach - lengths)[..., None]).mT @ offsets)
    height = (vectors[..., 0] * centres).sum(axis=1, keepdims=True)
    normals, radius = vectors[..., 0] * np.sign(height), np.linalg.norm(centres, axis=1)[:, None]
    across = np.sqrt(radius**2 - height**2).clip(1e-6)
    tangents = (centres - abs(height) * normals) / across
    frames = np.stack([tangents, np.cross(normals, tangents), normals], axis=2)
    lean = np.linalg.norm(offsets.mean(axis=1), axis=1)[:, None] / reach
    spreads = np.sqrt(abs(values[:, 1::-1]) / values[:, 2:])
    traits = np.hstack([reach, radius, abs(height), across, abs(height) / radius, spreads, lean])
    apart, groups = KDTree(centres).query(tokens, settings.group_size)
    own = frames[: settings.tokens]
    places, facing = 3 * (centres[groups] - tokens[:, None]) @ own, normals[groups] @ own
    poses = np.dstack([places, facing, 3 * apart, (places * facing).sum(axis=2)])
    local = np.dstack([offsets @ frames, lengths]) / reach[..., None]
    arrays = cloud.T, frames, traits, local, poses, [0]
    cloud, frames, traits, local, poses, size = (np.array(a, "f4", order="C") for a in arrays)
    cloud, frames = facing_planes(cloud, frames, flatness(traits))
    centres = cloud.T[: settings.centres].copy()
    traits = np.hstack([traits, surroundings(cloud, centres, frames)])
    return Patches(centres, frames, traits, local, groups.astype("i4"), poses, size)


class Hosted(litserve.LitAPI):
    usual = False

    def setup(self, device: str) -> None:
        self.model = load(device="cpu")

    def decode_request(self, request: Request) -> Any:
        data, geometry = request["file"].file.read(), self.model.manifest.geometry
        if self.usual:
            return None, [usual_patches(data, geometry)]
        return prepare(read(data), geometry)[:2]

    def predict(self, prepared: Any) -> Any:
        batch = prepared if self.max_batch_size > 1 else [prepared]
        outputs = self.model.session.run([views[0] for _, views in batch])
        rows = (Inference(*(each[row : row + 1] for each in outputs)) for row in range(len(batch)))
        found = [
            Analysis(self.model.manifest, s, row) for (s, _), row in zip(batch, rows, strict=True)
        ]
        return found if self.max_batch_size > 1 else found[0]

    def encode_response(self, analysis: Analysis) -> dict[str, Any]:
        return analysis.classification()


def host(options: argparse.Namespace) -> None:
    api = Hosted(options.batch, 0.001 * (options.batch > 1), api_path="/v1/classify")
    api.usual = options.usual
    server = litserve.LitServer(
        api,
        "cpu",
        workers_per_device=cpu_count(),
        fast_queue=options.fast,
        healthcheck_path="/readyz",
    )
    server.run(
        "127.0.0.1", options.port, options.servers, log_level="error", generate_client_file=False
    )


def measured(count: int, *command: list[str]) -> float:
    with service(*command) as (port, _, _):
        rates = [rate(port, [form(ply(cloud)) for cloud in clouds(count)], 16) for _ in range(4)]
    return float(np.median(rates[1:]))


def main() -> None:
    table, ours = Table("Server, 16 clients, PLY forms", "Requests a second"), measured(600)
    table.row("anypose", f"{ours:.0f}")
    for name, options, count, factor in (
        ("LitServe, with this pipeline", [], 400, 1),
        ("LitServe, with the usual preparation", ["--usual"], 100, 2),
    ):
        best = max(measured(count, [sys.executable, __file__, *options, *t]) for t in TUNINGS)
        result = f"{best:.0f}; anypose has {ours / best:.1f} times that"
        table.row(name, result, target=f"{factor} times", met=ours > factor * best)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, help="be one of the rivals")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--servers", type=int)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--usual", action="store_true")
    given = parser.parse_args()
    host(given) if given.port else main()
    sys.exit(not Table.met)
