"""Measures the quality figures of docs/performance.md through the command line, with default settings."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from command_line import CommandLine
from evaluate_adbench import evaluate_adbench
from evaluate_dijets import evaluate_dijets
from evaluate_findings import evaluate_findings
from evaluate_galaxies import evaluate_galaxies
from evaluate_removal import evaluate_removal

# Each evaluation, with the names of its input paths.
EVALUATIONS: dict[str, tuple[Callable[..., pd.DataFrame | pd.Series], list[str]]] = {
    "adbench": (evaluate_adbench, ["directory"]),
    "findings": (evaluate_findings, []),
    "dijets": (evaluate_dijets, ["train", "background", "signal"]),
    "removal": (evaluate_removal, ["train", "test"]),
    "galaxies": (evaluate_galaxies, ["embeddings"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--executable", default="unsee", help="the command to evaluate [default: unsee]")
    parser.add_argument("--seed", type=int, default=0, help="of every fit and every random split [default: 0]")
    subparsers = parser.add_subparsers(dest="evaluation", required=True)
    for name, (evaluate, path_names) in EVALUATIONS.items():
        subparser = subparsers.add_parser(name, help=(evaluate.__doc__ or "").partition("\n")[0])
        for path_name in path_names:
            subparser.add_argument(path_name, type=Path)
    options = parser.parse_args()
    evaluate, path_names = EVALUATIONS[options.evaluation]
    with tempfile.TemporaryDirectory() as directory:
        unsee = CommandLine(options.executable, options.seed, Path(directory))
        results = evaluate(unsee, *(getattr(options, name) for name in path_names))
    print(results.round(4).to_string())


if __name__ == "__main__":
    main()
