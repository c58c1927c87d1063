"""A dataset in YOLO's format: that of the page on datasets."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).with_name("datasets.py")))
