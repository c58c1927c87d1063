"""The YAML files that the page shows."""

import re
from pathlib import Path

page = (Path(__file__).parents[1] / "saving.md").read_text("utf-8")
for name, text in re.findall(r"^```yaml\n# (\S+)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
    Path(name).write_text(text)
