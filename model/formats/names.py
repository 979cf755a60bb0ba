"""The formats by name, and the module that reads each."""

MODULES = {
    "ply": "ply",
    "obj": "obj",
    "stl": "stl",
    **dict.fromkeys(("off", "coff"), "off"),
    **dict.fromkeys(("glb", "gltf"), "gltf"),
    "3mf": "threemf",
    "dae": "collada",
    **dict.fromkeys(("step", "stp", "iges", "igs"), "step"),
    "pcd": "pcd",
    **dict.fromkeys(("las", "laz"), "las"),
    "e57": "e57",
    "ptx": "ptx",
    **dict.fromkeys(("bin", "kitti", "nuscenes"), "sweeps"),
    "png": "depth",
    **dict.fromkeys(("npy", "npz"), "arrays"),
    **dict.fromkeys(("xyz", "xyzn", "xyzrgb", "pts", "csv", "tsv", "asc", "txt"), "table"),
    **dict.fromkeys(("gz", "zip", "zae", "kmz", "stpz"), "wrappers"),
}
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"}


def suffix_of(name: str | None) -> str:
    """In lower case and without its dot."""
    _, dot, suffix = (name or "").strip().lower().rpartition(".")
    return suffix if dot else ""


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or one that file managers leave."""
    return name.startswith(".") or name.lower() in _LITTER
