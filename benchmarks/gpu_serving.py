"""The service on a GPU, beside the same host's CPUs: its answers, latency and throughput.

python benchmarks/gpu_serving.py
"""

import argparse
import json
import subprocess
from functools import partial

import harness
import numpy as np


def answers(port: int, bodies: list[bytes]) -> dict[str, np.ndarray]:
    def ask(route: str, body: bytes) -> dict:
        connection.request("POST", f"/v1/{route}", body)
        return json.load(connection.getresponse())

    with harness.connect(port) as connection:
        best = [ask("classify", body)["predictions"][0] for body in bodies]
        return {
            "labels": np.array([each["label"] for each in best]),
            "scores": np.array([each["score"] for each in best]),
            "embeddings": np.array([ask("embed", body)["embedding"] for body in bodies]),
            "parts": np.array([ask("segment", body)["labels"] for body in bodies]),
        }


def compare(device: str) -> None:
    subprocess.run([*harness.ANYPOSE, "doctor", f"--device={device}"])
    bodies, found = [harness.npy(cloud) for cloud in harness.clouds(500)], []
    table = harness.Table("Service on", "Start", "One request", "A second, from 64 clients")
    for each in (device, "cpu"):
        with harness.service([*harness.ANYPOSE, "serve", f"--device={each}"]) as running:
            found.append(answers(running.port, bodies[:100]))
            with harness.connect(running.port) as connection:
                seconds = harness.median(partial(harness.post, connection), bodies[100:300])
            rate = [harness.rate(running.port, bodies * 6, clients=64) for _ in range(2)][-1]
        table.row(each, f"{running.seconds:.1f} s", f"{1000 * seconds:.2f} ms", f"{rate:,.0f}")
    own, theirs = found
    for name in ("labels", "parts"):
        print(f"Equal {name}: {np.mean(own[name] == theirs[name]):.4%}")
    for name in ("scores", "embeddings"):
        print(f"Largest difference in {name}: {np.abs(own[name] - theirs[name]).max():.1e}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    compare(parser.parse_args().device)
