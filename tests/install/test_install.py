"""Each way of installing gives a plugin and a command that do the main job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, ROOT], check=True)
    return folder


@pytest.mark.parametrize("source", ["*.whl", "*.tar.gz", "git"])
def test_in_an_empty_environment(dist, source, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_PLUGINS", raising=False)
    monkeypatch.delenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", raising=False)
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    target = f"git+{ROOT.as_uri()}" if source == "git" else next(dist.glob(source))
    subprocess.run([scripts / "python", "-m", "pip", "install", "-q", target], check=True)
    assert list(tmp_path.glob("env/**/pytest_error_triage/py.typed"))
    assert list(tmp_path.glob("env/**/pytest_error_triage/.agents/skills/*/SKILL.md"))

    shop = tmp_path / "shop"
    shutil.copytree(
        ROOT / "examples" / "shop", shop, ignore=shutil.ignore_patterns(".*", "sandbox")
    )
    flags = ("--triage-delay=0.01", "--triage-report=../report.html")
    subprocess.run([scripts / "python", "demo.py", *flags], cwd=shop, check=True)
    assert "<article" in (shop / "report.html").read_text(encoding="utf-8")
    listing = subprocess.check_output([scripts / "error-triage", "list"], cwd=shop / "sandbox")
    assert b"12 open cards" in listing
