"""All that needs a GPU: serving beside this host's CPUs, distilling, and the paper's own network.

    python benchmarks/gpu.py modelnet40 --others printed_parts --out gpu --minutes 120

The bundles and their reports stay in --out. After a kill, the same command resumes. With
--device cpu it rehearses on a machine that has no card.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import gpu_serving

from anypose.model.runtime.bundle import DEFAULT_BUNDLE, Bundle

TRAIN = [sys.executable, "-m", "anypose.training"]
VIEWS = "tokens=48 batch_size=256 grafted=0.3 bent=0.25 rough=0.36 scanned=0.25 sharpness=0.008"
TEACHER = f"{VIEWS} least_tokens=0.67 smoothing=0.1 learning_rate=0.005 weight_decay=0.1 echo=3"
STUDENT = (
    f"{VIEWS} least_tokens=0.75 smoothing=0 learning_rate=0.0025 weight_decay=0.05 echo=8 taught=1 "
    "others=0.07 invented=0.22 exposure=0.5 contrast=0.4 telling=0.3 dropout=0.1"
)


def fit(
    options: argparse.Namespace, name: str, share: float, recipe: str, *more: str, copies: int = 1
) -> list[Path]:
    """Train for a share of the time, and print each bundle's row."""
    out = options.out / name
    bundles = [Path(f"{out}-{k + 1}") for k in range(copies)] if copies > 1 else [out]
    if not (bundles[-1] / "manifest.json").exists():
        command = [*TRAIN, "fit", options.data, f"--out={out}", f"--device={options.device}"]
        command += [f"--minutes={share * options.minutes}", f"--copies={copies}", *more]
        command += [f"--set={setting}" for setting in recipe.split()]
        if subprocess.run([*command, "--set=cuda_graphs=true"], stdout=subprocess.PIPE).returncode:
            print(f"{name} failed with cuda_graphs, and is trained without.", file=sys.stderr)
            subprocess.run([*command, "--force"], stdout=subprocess.PIPE, check=True)
    for bundle in bundles:
        manifest = Bundle.open(bundle).manifest
        test = json.loads(subprocess.check_output([*TRAIN, "evaluate", bundle, options.data]))
        training, validation = manifest.training, manifest.figures["validation"]
        print(
            f"| {bundle.name} | {training['recipe']['cuda_graphs']} | {training['epochs']} | "
            f"{training['minutes']} | {validation['accuracy']:.1%} | {test['accuracy']:.1%} |",
            flush=True,
        )
    return bundles


def training(options: argparse.Namespace) -> None:
    print(
        "\n| Bundle | CUDA graphs | Epochs | Minutes | Validation | Test |\n" + "| --- " * 6 + "|"
    )
    teachers = fit(options, "teacher", 0.35, TEACHER, "--preset=wide", copies=options.teachers)
    taught = [f"--teacher={each}" for each in teachers] + ["--seed=30"]
    taught += [f"--others={folder}" for folder in options.others]
    fit(options, "student-compact", 0.25, STUDENT, *taught, f"--from={DEFAULT_BUNDLE}")
    fit(
        options, "student-wide", 0.15, f"{STUDENT} distorted=0.13", *taught, f"--from={teachers[0]}"
    )
    fit(options, "paper", 0.25, "", "--preset=paper", "--epochs=250")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ModelNet40, in the layout of its HDF5 release")
    parser.add_argument("--others", nargs="*", default=[], help="real shapes of no class")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=120, help="of all training together")
    parser.add_argument("--teachers", type=int, default=4)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    gpu_serving.compare(options.device)
    training(options)


if __name__ == "__main__":
    main()
