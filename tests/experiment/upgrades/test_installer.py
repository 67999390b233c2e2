import functools
import http.server
import os
import shutil
import threading
from importlib.util import find_spec

import pytest

from pytest_error_triage.experiment.lab import Lab
from pytest_error_triage.experiment.upgrades import installer
from pytest_error_triage.experiment.upgrades.installer import CannotInstall, Installer
from pytest_error_triage.system.dependencies.manifests import Dependencies


@pytest.fixture(params=["uv", "pip"])
def tool(request, monkeypatch):
    if not (shutil.which("uv") if request.param == "uv" else find_spec("pip")):
        pytest.skip(f"there is no {request.param}")
    if request.param == "pip":
        which = shutil.which

        def without_uv(name, **options):
            return None if name == "uv" else which(name, **options)

        monkeypatch.setattr(installer.shutil, "which", without_uv)
    return request.param


@pytest.fixture
def index(shop, tmp_path):
    """Serve a private `rates` on loopback, and put a stranger's among the usual wheels."""
    shop.publish("rates", "1", "stranger's")
    shop.publish("rates", "1", "ours", to=tmp_path / "served" / "rates")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def code_of_rates(shop):
    with Lab(shop.root) as lab:
        found = Installer(lab).get("rates", "1", Dependencies(shop.root).index_options("rates"))
    return (found.site / "rates/__init__.py").read_text()


def test_a_version_is_installed_once_alone_and_in_private(shop, tool, tmp_path, monkeypatch):
    wheel = shop.publish("rates", "1", "v = 1", requires=["absent"])
    shop.write({"constraints.txt": "rates==2\n"})
    monkeypatch.setenv(f"{tool.upper()}_CONSTRAINT", "constraints.txt")
    assert code_of_rates(shop) == "v = 1"
    wheel.unlink()
    assert code_of_rates(shop) == "v = 1"
    assert installer.cache_folder().is_relative_to(tmp_path)
    assert os.name == "nt" or installer.cache_folder().stat().st_mode & 0o077 == 0


def test_a_failure_quotes_the_installer_and_leaves_nothing(shop, tool):
    with pytest.raises(CannotInstall, match=f"{tool} said: .*rates"):
        code_of_rates(shop)
    assert not any(installer.cache_folder().iterdir())


def test_the_index_in_the_settings_of_pip_is_used(shop, tool, index, tmp_path, monkeypatch):
    assert code_of_rates(shop) == "stranger's"  # which must not come back from the cache
    (tmp_path / "pip.conf").write_text(f"[global]\nindex_url = {index}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    assert code_of_rates(shop) == "ours"


def test_an_extra_index_with_a_wheel_for_another_python_hides_no_other(
    shop, tool, index, tmp_path, monkeypatch
):
    wheel = shop.publish("rates", "1", to=tmp_path / "served" / "extra" / "rates")
    wheel.rename(wheel.with_name("rates-1-cp27-cp27m-win32.whl"))
    monkeypatch.setenv("PIP_INDEX_URL", index)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index}/extra")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    assert code_of_rates(shop) == "ours"


def test_the_user_s_other_places_are_not_searched_for_a_locked_package(
    shop, tool, index, tmp_path, monkeypatch
):
    shop.write({"requirements.txt": f"-i {index}\nrates==2\n"})
    monkeypatch.setenv("PIP_INDEX_URL", index)
    monkeypatch.delenv("PIP_NO_INDEX")
    shutil.rmtree(tmp_path / "served" / "rates")
    with pytest.raises(CannotInstall):
        code_of_rates(shop)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("requirements.txt", "--index-url URL\nrates==2\n"),
        ("uv.lock", '[[package]]\nname = "rates"\nversion = "2"\nsource = {registry = "URL"}'),
        ("pyproject.toml", '[[tool.uv.index]]\nurl = "URL"\ndefault = true'),
    ],
)
def test_a_package_of_a_private_index_is_taken_only_from_there(shop, tool, index, file, text):
    shop.write({file: text.replace("URL", index)})
    assert code_of_rates(shop) == "ours"
