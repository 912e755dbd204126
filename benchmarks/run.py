"""Times unsee beside its peers, and prints tables of ratios. See docs/performance.md."""

import argparse
import importlib
import subprocess
from pathlib import Path

import timing
import torch

SECTIONS = ["features", "quality", "networks", "images", "reading", "package"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(SECTIONS)} [default: all]")
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="of unsee and of PyTorch")
    parser.add_argument("--no-build", action="store_true", help="take the programs that are in target/release")
    parser.add_argument("--sizes", nargs="+", metavar="ROWSxCOLUMNS", help="of the tables in `features`")
    parser.add_argument("--columns", nargs="*", type=int, default=[2, 12, 784], help="of the flows in `networks`")
    parser.add_argument("--dijets", nargs=2, type=Path, metavar=("TRAIN", "TEST"), help="tables with j1_*, j2_*")
    parser.add_argument("--latents", type=Path, help="for `quality` too: a table with z*, digit, red and green")
    parser.add_argument("--side", type=int, default=256, help="of the autoencoder's images")
    parser.add_argument("--compile-images", action="store_true", help="it takes PyTorch many minutes")
    options = parser.parse_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}")

    timing.DEVICE = options.device
    torch.set_default_device(options.device)
    torch.set_float32_matmul_precision("high" if options.device == "cuda" else "highest")
    torch.distributions.Distribution.set_default_validate_args(False)
    if not options.no_build:
        build = ["cargo", "build", "--quiet", "--release", "--bins", "--example", "timings", "--example", "tasks"]
        subprocess.run(build + ["--features=unsee/cuda"] * (options.device == "cuda"), cwd=timing.ROOT, check=True)
    for section in options.sections or SECTIONS:
        torch.manual_seed(0)
        print(f"\n## {section}\n", flush=True)
        importlib.import_module(section).main(options)


if __name__ == "__main__":
    main()
