"""Writes the table that lifelines publishes. From the project's root: python data/export.py"""

from pathlib import Path

from lifelines.datasets import load_gbsg2

load_gbsg2().to_csv(Path(__file__).with_name("gbsg2.csv"), index=False, lineterminator="\n")
