"""All that needs a GPU: serving beside this host's CPUs, distilling, and the paper's own network.

    python benchmarks/gpu.py modelnet40 --others printed_parts --out gpu --minutes 120

The bundles and their reports stay in --out. After a kill, the same command resumes. With
--device cpu it rehearses on a machine that has no card.
"""

import argparse
import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import harness

from anypose.model.runtime.bundle import DEFAULT_BUNDLE, Bundle

TRAIN = [sys.executable, "-m", "anypose.training"]
RECIPE = "others invented contrast grafted rough bent smoothing scanned exposure least_tokens"


def serving(device: str) -> None:
    subprocess.run([*harness.ANYPOSE, "doctor", f"--device={device}"])
    bodies = [harness.npy(cloud) for cloud in harness.clouds(500)]
    print(
        "\n| Service on | One request | Requests a second, from 64 clients |\n" + "| --- " * 3 + "|"
    )
    for each in dict.fromkeys([device, "cpu"]):
        with harness.service([*harness.ANYPOSE, "serve", f"--device={each}"]) as running:
            with harness.connect(running.port) as connection:
                seconds = harness.median(partial(harness.post, connection), bodies[:100])
            rate = harness.rate(running.port, bodies * 4, clients=64)
        print(f"| {each} | {1000 * seconds:.2f} ms | {rate:,.0f} |", flush=True)


def fit(options: argparse.Namespace, name: str, share: float, *arguments: str) -> Path:
    """Train for a share of the time, and print the bundle's row."""
    out = options.out / name
    if not (out / "manifest.json").exists():
        command = [*TRAIN, "fit", options.data, f"--out={out}", f"--device={options.device}"]
        command += [f"--minutes={share * options.minutes}", *arguments]
        if subprocess.run([*command, "--set=cuda_graphs=true"], stdout=subprocess.PIPE).returncode:
            print(f"{name} failed with cuda_graphs, and is trained without.", file=sys.stderr)
            subprocess.run([*command, "--force"], stdout=subprocess.PIPE, check=True)
    manifest = Bundle.open(out).manifest
    test = json.loads(subprocess.check_output([*TRAIN, "evaluate", out, options.data]))
    training, validation = manifest.training, manifest.figures["validation"]
    print(
        f"| {name} | {training['recipe']['cuda_graphs']} | {training['epochs']} | "
        f"{training['minutes']} | {validation['accuracy']:.1%} | {test['accuracy']:.1%} |",
        flush=True,
    )
    return out


def training(options: argparse.Namespace) -> None:
    shipped = Bundle.open().manifest.training["recipe"]
    recipe = [f"--set={name}={shipped[name]}" for name in RECIPE.split()]
    recipe += [f"--set=echo={options.echo}", "--set=batch_size=128"]
    recipe += [f"--others={folder}" for folder in options.others]
    print(
        "\n| Bundle | CUDA graphs | Epochs | Minutes | Validation | Test |\n" + "| --- " * 6 + "|"
    )
    wide, share = [*recipe, "--preset=wide"], 0.45 / options.teachers
    teachers = [
        fit(options, f"teacher-{seed}", share, *wide, f"--seed={seed}")
        for seed in range(options.teachers)
    ]
    recipe += [f"--teacher={each}" for each in teachers] + ["--set=learning_rate=0.002"]
    fit(options, "student-compact", 0.15, *recipe, f"--from={DEFAULT_BUNDLE}")
    fit(options, "student-wide", 0.1, *recipe, f"--from={teachers[0]}")
    fit(options, "paper", 0.3, "--preset=paper", "--epochs=250")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="ModelNet40, in the layout of its HDF5 release")
    parser.add_argument("--others", nargs="*", default=[], help="real shapes of no class")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--minutes", type=float, default=120, help="of all training together")
    parser.add_argument("--teachers", type=int, default=3)
    parser.add_argument("--echo", type=int, default=8, help="steps that learn from each view")
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    options = parser.parse_args()
    serving(options.device)
    training(options)


if __name__ == "__main__":
    main()
