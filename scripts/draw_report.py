"""Run the example, and put its report into the README."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> None:
    demo = [sys.executable, ROOT / "examples/shop/demo.py", "--color=no"]
    output = subprocess.check_output(demo, text=True, env={**os.environ, "COLUMNS": "80"})
    [report] = re.findall(r"(?ms)^=+ triage =+\n.*?(?=^=)", output)
    readme = ROOT / "README.md"
    block = f"```text\n{report}```"
    text = re.sub(r"(?s)```text\n.*?```", lambda _: block, readme.read_text("utf-8"), count=1)
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
