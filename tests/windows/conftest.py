"""Windows' own Python under Wine, with this package in a virtual environment, as users have it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
#: Later versions call functions that Debian's Wine lacks.
PYTHON = "3.11"
TIME_LIMIT = 300


class Windows:
    def __init__(self, home):
        self.drive = home / "prefix" / "drive_c"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "WINEPREFIX": str(home / "prefix"),
            "WINEPATH": r"C:\venv\Scripts",
            "WINEDEBUG": "-all",
            # Or Wine would offer to download .NET and a browser engine, and would make menus.
            "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        }

    def manage(self, *argv):
        """Run one of Wine's own programs. It gets no pipe, which its services would keep open."""
        null = subprocess.DEVNULL
        options = {"stdin": null, "stdout": null, "stderr": null, "timeout": TIME_LIMIT}
        subprocess.run(argv, env=self.env, check=True, **options)

    def start(self, *argv, cwd=None):
        return subprocess.Popen(
            ["wine", *argv],
            cwd=cwd or self.drive,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="cp1252",  # what Python writes to a pipe there
            errors="replace",
        )

    def run(self, *argv, cwd=None, status=0):
        process = self.start(*argv, cwd=cwd)
        output, _ = process.communicate(timeout=TIME_LIMIT)
        print(output)
        assert process.returncode == status
        assert "triage: warning" not in output
        assert "Traceback" not in output
        return output


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    home = tmp_path_factory.mktemp("wine")
    (home / "prefix").mkdir()
    windows = Windows(home)
    windows.manage("wineserver", "--persistent=900")
    try:
        windows.manage("wineboot", "--init")
        windows.manage("winecfg", "-v", "win10")
        create = ["micromamba", "create", "-q", "-y", "-c", "conda-forge", "--platform", "win-64"]
        subprocess.run([*create, "-p", windows.drive / "python", f"python={PYTHON}"], check=True)
        windows.run(r"C:\python\python.exe", "-m", "venv", "--without-pip", r"C:\venv")
        install = ["uv", "pip", "install", "-q", "--refresh-package=pytest-error-triage"]
        install += ["--python-platform=windows", f"--python-version={PYTHON}"]
        install += ["--target", windows.drive / "venv" / "Lib" / "site-packages"]
        subprocess.run([*install, ROOT], check=True)
        yield windows
    finally:
        windows.manage("wineserver", "--kill")  # only the programs of this prefix
        windows.manage("wineserver", "--wait")
        shutil.rmtree(home)  # it is large, and has a link to the root folder
