"""The folder of photos that the page on loaders has too."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).with_name("loaders.py")))
