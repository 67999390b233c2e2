"""Run a part of the example and `why`, and put what they print into the README."""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
SHOP = ROOT / "examples/shop"
MODULES = {"pytest": "pytest", "error-triage": "pytest_error_triage"}
COMMANDS = ("pytest --triage tests/test_cart.py", "error-triage why")


def report_of(command: str) -> str:
    program, *arguments = command.split()
    environ = {"COLUMNS": "80", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environ |= {"PYTEST_ADDOPTS": "-p error_triage -rN"}
    done = subprocess.run(
        [sys.executable, "-m", MODULES[program], *arguments],
        cwd=SHOP / "sandbox",
        env=os.environ | environ,
        capture_output=True,
        text=True,
    )
    [report] = re.findall(r"(?ms)^=+ triage =+\n(.*?)(?=^=|\Z)", done.stdout)
    return f"$ {command}\n...\n{report}"


def main() -> None:
    subprocess.run([sys.executable, "-c", "import demo; demo.make_sandbox()"], cwd=SHOP, check=True)
    session = "\n".join(map(report_of, COMMANDS))
    block = f"```text\n{session}```"
    readme = ROOT / "README.md"
    text = re.sub(r"(?s)```text\n.*?```", lambda _: block, readme.read_text("utf-8"), count=1)
    readme.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
