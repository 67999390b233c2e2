"""Change the shop, and run its tests under `pytest --triage`. Exit 0 if they fail as intended.

It works on a copy in `sandbox/`, which is made anew each time.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent
SANDBOX = HERE / "sandbox"
#: Today's edits, each as a file, its old text and its new text. The second is the regression.
EDITS = [
    ("shop/cart.py", "sum(price for price in prices)", "sum(prices)"),
    ("shop/cart.py", "amount -= amount", "amount += amount"),
    ("shop/catalogue.py", "in cents", "in euro cents"),
]
EXPECTED = {
    "test_catalogue": {("TRANSIENT", "recovered")},
    "test_orders": {("TRANSIENT", "escalated")},
    "test_payments": {("PERMANENT", "escalated")},
    "test_receipt": {("VALIDATION", "failed")},
    "test_cart": {("VALIDATION", "failed")},
    "test_reviews": {("CONTEXT", "failed")},
}


def make_sandbox() -> None:
    """Commit the shop as it was yesterday, and leave today's edits uncommitted."""
    shutil.rmtree(SANDBOX, ignore_errors=True)
    ours = shutil.ignore_patterns(".*", "__pycache__", "sandbox", "demo.py", "junit.xml")
    shutil.copytree(HERE, SANDBOX, ignore=ours)
    for name, old, new in EDITS:
        (SANDBOX / name).write_text((SANDBOX / name).read_text().replace(new, old))
    (SANDBOX / ".gitignore").write_text("__pycache__/\n")
    for arguments in (
        "init -q -b main",
        "config user.name shop",
        "config user.email shop@example.invalid",
        "add -A",
        "commit -q --no-verify --no-gpg-sign -m Shop",
    ):
        subprocess.run(["git", *arguments.split()], cwd=SANDBOX, check=True)
    for name, *_ in EDITS:
        shutil.copyfile(HERE / name, SANDBOX / name)


def properties(element: ElementTree.Element) -> dict[str, str]:
    return {p.attrib["name"]: p.attrib["value"] for p in element.iterfind("properties/property")}


def main() -> int:
    make_sandbox()
    junit = HERE.resolve() / "junit.xml"
    command = [sys.executable, "-m", "pytest", "--triage", "--junitxml=../junit.xml", "--tb=no"]
    environ = {name: value for name, value in os.environ.items() if name != "PAYMENT_KEY"}
    status = subprocess.run([*command, "-rN", *sys.argv[1:]], cwd=SANDBOX, env=environ).returncode
    if status != 1:
        print(f"pytest exited with {status}, not with 1.")
        return 1
    [suite] = ElementTree.parse(junit).iter("testsuite")
    found: dict[str, set[tuple[str, str]]] = {}
    for case in suite.iter("testcase"):
        if "triage.category" in (triage := properties(case)):
            module = case.attrib["classname"].rpartition(".")[2]
            found.setdefault(module, set()).add(
                (triage["triage.category"], triage["triage.outcome"])
            )
    plan, escalation = (properties(suite)[f"triage.{name}"] for name in ("fix_plan", "escalation"))
    has_steps = "shop/cart.py:9" in plan and "Shorten the prompt" in plan
    if found != EXPECTED or not has_steps or escalation == "none":
        print(f"The example did not fail as intended. {junit} says: {found}\n{plan}")
        return 1
    print(f"\nThe example failed as intended. The same report is in {os.path.relpath(junit)}.")
    print(f"To go on with `error-triage`, change to {os.path.relpath(SANDBOX)}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
