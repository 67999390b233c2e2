import shutil
import sys
from pathlib import Path

SHOP = Path(__file__).parents[1] / "examples" / "shop"


def test_the_demonstration_notices_when_the_shop_no_longer_fails_as_it_should(pytester):
    """The tutorial's test runs it as it is."""
    ours = shutil.ignore_patterns(".*", "sandbox")
    shutil.copytree(SHOP, pytester.path, dirs_exist_ok=True, ignore=ours)
    receipt = pytester.path / "shop" / "receipt.py"
    receipt.write_text("from decimal import Decimal\n" + receipt.read_text())
    demo = pytester.run(sys.executable, "demo.py", "--triage-delay=0.001")
    assert demo.ret == 1
    demo.stdout.fnmatch_lines(["The example did not fail as intended*"])
