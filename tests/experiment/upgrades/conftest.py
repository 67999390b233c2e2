import importlib
import os
import shutil
import subprocess
import sys
import zipfile

import pytest

from pytest_error_triage.changes.packages import upgrades
from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.upgrades.prover import prove_upgrades
from pytest_error_triage.experiment.world import World
from pytest_error_triage.store.store import Store


class Shop:
    """A project in git, a folder of installed packages, and a folder of wheels as its index."""

    def __init__(self, folder):
        self.root, self.site, self.wheels = folder / "shop", folder / "site", folder / "wheels"
        for each in (self.root, self.site, self.wheels):
            each.mkdir()
        self.store = Store(self.root / ".triage")
        self.said = []
        self.git("init", "-b", "main")

    def git(self, *arguments):
        who = ("-c", "user.name=Ann", "-c", "user.email=ann@example.invalid")
        done = subprocess.run(
            ["git", *who, *arguments], cwd=self.root, check=True, capture_output=True, text=True
        )
        return done.stdout.strip()

    def write(self, files):
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)

    def commit(self, files):
        self.write(files)
        self.git("add", *files)
        self.git("commit", "-m", "Next")
        return self.git("rev-parse", "HEAD")

    def publish(self, name, version, files="", requires=(), entry_points="", to=None):
        """Build a wheel. `files` is by path, or is the text of its one module."""
        if isinstance(files, str):
            files = {f"{name}/__init__.py": files}
        info = f"{name}-{version}.dist-info"
        fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        fields += [f"Requires-Dist: {each}" for each in requires]
        files = files | {
            f"{info}/METADATA": "\n".join(fields) + "\n",
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": entry_points,
        }
        files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
        path = (to or self.wheels) / f"{name}-{version}-py3-none-any.whl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(path, "w") as wheel:
            for member, text in files.items():
                wheel.writestr(member, text)
        return path

    def install(self, name, version, *arguments, **options):
        self.uninstall(name)
        with zipfile.ZipFile(self.publish(name, version, *arguments, **options)) as wheel:
            wheel.extractall(self.site)
        importlib.invalidate_caches()

    def uninstall(self, name):
        for info in self.site.glob(f"{name}-*.dist-info"):
            for line in (info / "RECORD").read_text().splitlines():
                (self.site / line.removesuffix(",,")).unlink()
        for folder in sorted(self.site.glob("**/"), reverse=True)[:-1]:
            if folder.name == "__pycache__" or not any(folder.iterdir()):
                shutil.rmtree(folder)

    def pytest(self, *arguments):
        command = [sys.executable, "-m", "pytest", "--triage", *arguments]
        return subprocess.run(command, cwd=self.root).returncode

    def cli(self, *arguments):
        command = [sys.executable, "-m", "pytest_error_triage", *arguments]
        return subprocess.run(command, cwd=self.root, capture_output=True, encoding="utf-8")

    def prove(self):
        """Give the findings on the open cards, against the last run in which they passed."""
        cards = self.store.cards()
        [baseline] = [run for run, tests in self.store.baselines() if cards[0].nodeid in tests]
        now = self.store.identity(cards[0].run)
        changed = upgrades(dict(baseline.packages), dict(now.packages))
        with Lab(self.root, progress=self.said.append) as lab:
            world = World(self.root, cards[0].invocation, time_limit=120)
            return list(prove_upgrades(lab, world, cards, changed, baseline, self.store))


@pytest.fixture
def shop(tmp_path, monkeypatch):
    shop = Shop(tmp_path)
    for name in list(os.environ):
        if name.startswith(("UV_", "PIP_", "GITHUB_", "CI_")):
            monkeypatch.delenv(name)
    variables = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": shop.wheels,
        "XDG_CACHE_HOME": tmp_path / "cache",
        "XDG_CONFIG_HOME": tmp_path / "settings",
        "XDG_CONFIG_DIRS": tmp_path / "system",
        "LOCALAPPDATA": tmp_path / "cache",
        "PYTHONPATH": shop.site,
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "PYTEST_PLUGINS": "pytest_error_triage.plugin",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.syspath_prepend(shop.site)
    return shop
