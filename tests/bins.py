"""A small simulated bin of parts, for the tests of locating."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree
from simulator import simulate
from solids import bolt, bracket, disc, scan

from anypose.model.matching.surfaces.vectors import moved

# In millimetres, which they do not state. The bin holds no disc.
PARTS = {"bracket": bracket(), "bolt": bolt(14, 45), "disc": disc()}
CONTENTS = ["bracket", "bracket", "bracket", "bolt", "bolt"]
MM = np.diag([1e-3, 1e-3, 1e-3, 1])


@cache
def frame(seed=0, layout="bin"):
    meshes = [replace(PARTS[name], points=PARTS[name].points * 1e-3) for name in CONTENTS]
    return simulate(meshes, seed, layout, rows=240, noise=0.5)


def right_ones(instances, taken, moved_by=None):
    """For each instance, the index of the part in whose place it lies, or None."""
    poses = (np.eye(4) if moved_by is None else moved_by) @ taken.poses @ MM

    def index(found):
        points = scan(PARTS[found["id"]], 3000, 0).points
        tree = KDTree(moved(points, np.array(found["transform"])))
        for k, pose in enumerate(poses):
            gap = tree.query(moved(points[:100], pose))[0].mean() / np.linalg.norm(pose[:3, 0])
            if CONTENTS[k] == found["id"] and gap < 1.5:
                return k
        return None

    return [index(found) for found in instances]
