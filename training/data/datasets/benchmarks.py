"""The names of the classes and parts that the benchmarks' own files only number."""

SCAN_OBJECT_CLASSES = (
    *("bag", "bin", "box", "cabinet", "chair", "desk", "display", "door"),
    *("shelf", "table", "bed", "pillow", "sink", "sofa", "toilet"),
)

# ShapeNetPart publishes no names with its 50 part numbers. These are the commonly used ones.
SHAPENET_PARTS = {
    "airplane": "body wing tail engine",
    "bag": "handle body",
    "cap": "panel peak",
    "car": "roof hood wheel body",
    "chair": "back seat leg arm",
    "earphone": "earcup headband wire",
    "guitar": "head neck body",
    "knife": "blade handle",
    "lamp": "base shade canopy tube",
    "laptop": "keyboard screen",
    "motorbike": "gas_tank seat wheel handlebar light frame",
    "mug": "handle body",
    "pistol": "barrel handle trigger",
    "rocket": "body fin nose",
    "skateboard": "wheel deck belt",
    "table": "top leg drawer",
}
PART_NAMES = tuple(
    f"{category}/{part}" for category, parts in SHAPENET_PARTS.items() for part in parts.split()
)
SHAPENET_SPLITS = {"train": ("train", "val"), "test": ("test",)}
