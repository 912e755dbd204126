"""Runs the `unsee` command on data frames."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass
class CommandLine:
    """Each call replaces the files of the previous call of its kind in `directory`."""

    executable: str
    seed: int
    directory: Path

    def run_command(self, *arguments: object) -> None:
        command = [self.executable, "--seed", str(self.seed), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise RuntimeError(result.stderr)

    def write_table(self, table: pd.DataFrame, name: str = "input") -> Path:
        path = self.directory / f"{name}.parquet"
        table.rename(columns=lambda column: f"x{column}" if isinstance(column, int) else column).to_parquet(
            path, index=False
        )
        return path

    def fit_model(self, kind: str, table: pd.DataFrame, *options: str) -> None:
        self.run_command("fit", kind, self.write_table(table), *options, "-o", self.directory / "model.safetensors")

    def apply_model(self, command: str, table: pd.DataFrame) -> pd.DataFrame:
        output_path = self.directory / "output.parquet"
        self.run_command(command, self.directory / "model.safetensors", self.write_table(table), "-o", output_path)
        return pd.read_parquet(output_path)

    def run_discover(self, table: pd.DataFrame, *options: str) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Returns the scores and the summary."""
        output_directory = self.directory / "discovery"
        self.run_command("discover", self.write_table(table, "discovered"), *options, "-o", output_directory)
        summary = json.loads((output_directory / "summary.json").read_text())
        return pd.read_parquet(output_directory / "scores.parquet"), summary

    def run_rerank(self, labels: pd.DataFrame) -> pd.DataFrame:
        """Reranks the table of the last `run_discover`."""
        output_path, inputs = self.directory / "ranked.parquet", ["discovery", "discovered.parquet"]
        options = ["--labels", self.write_table(labels, "labels"), "-o", output_path]
        self.run_command("rerank", *(self.directory / name for name in inputs), *options)
        return pd.read_parquet(output_path)
