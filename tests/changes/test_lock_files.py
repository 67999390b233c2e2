import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.changes.packages import included_files, locked_versions_before
from pytest_error_triage.system.dependencies.indexes import search_for
from pytest_error_triage.system.dependencies.manifests import Dependencies

HERE, ELSEWHERE = "python_version >= '3'", "python_version < '3'"


def source_of(root, name):
    source = Dependencies(root).source(name)
    return source.where if source else ""


def toml_lock(table, marker):
    def write(ours, theirs):
        entry = f'[[{table}]]\nversion = "{{}}"\nname = "Tax_Rates"\n{marker}\n'
        return entry.format(ours, HERE) + entry.format(theirs, ELSEWHERE)

    return write


def pipfile_lock(ours, theirs):
    default = {"tax-rates": {"hashes": ["sha256:00"], "markers": HERE, "version": f"=={ours}"}}
    develop = {"tax-rates": {"markers": ELSEWHERE, "version": f"=={theirs}"}}
    return json.dumps({"_meta": {"sources": []}, "default": default, "develop": develop})


def hashed(ours, theirs):
    line = (
        "tax.rates[fast] == {} ; {} \\\n    --hash=sha256:00 \\\n    --hash=sha256:11\n  # via a\n"
    )
    return line.format(ours, HERE) + line.format(theirs, ELSEWHERE)


FORMATS = [
    ("uv.lock", toml_lock("package", 'resolution-markers = ["os_name == \'x\'", "{}"]')),
    ("poetry.lock", toml_lock("package", "markers = \"{} and extra == 'fast'\"")),
    ("poetry.lock", toml_lock("package", 'groups = ["dev"]\nmarkers = {{dev = "{}"}}')),
    ("poetry.lock", toml_lock("package", "# an old one has no marker: {}")),
    ("pdm.lock", toml_lock("package", 'marker = "{}"')),
    ("pylock.toml", toml_lock("packages", "marker = \"{} and 'dev' in dependency_groups\"")),
    ("Pipfile.lock", pipfile_lock),
    ("requirements.txt", hashed),
]


@pytest.fixture
def was(tmp_path):
    """Give the earlier version of tax-rates. A file is a text, or an old and a new one."""

    def ask(files, now, encoding="utf-8"):
        changed = {}
        for path, content in files.items():
            if isinstance(content, str):
                (tmp_path / path).parent.mkdir(exist_ok=True)
                (tmp_path / path).write_text(content, encoding)
            else:
                changed[path] = tuple(text and text.encode(encoding) for text in content)
        return locked_versions_before(changed, {"tax-rates": now}, tmp_path)["tax-rates"]

    return ask


@pytest.mark.parametrize(("path", "lock"), FORMATS)
def test_only_the_pin_for_this_environment_counts(was, path, lock):
    assert was({path: (lock("1.0", "2.0"), lock("1.1", "2.0"))}, "1.1") == "1.0"
    assert was({path: (lock("1.0", "2.0"), lock("1.0", "2.1"))}, "1.0") == "1.0"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_requirements_are_read_in_the_encodings_that_pip_reads(was, encoding):
    files = {"requirements.txt": ("tax-rates==1.0\r\n", "tax-rates==1.1\r\n")}
    assert was(files, "1.1", encoding) == "1.0"


OLD, NEW = "tax-rates==1.0", "tax-rates==1.1"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": (OLD, "tax-rates>=1")},
        {"requirements.txt": (OLD, NEW), "tools/requirements.txt": NEW},
        {"requirements.txt": (OLD, None), "requirements/test.txt": (None, NEW)},
        {"requirements.txt": "tax-rates\n-c pins/all.txt", "pins/all.txt": (OLD, NEW)},
        {"requirements.txt": ("-r a.txt", "--requirement=b.txt"), "a.txt": OLD, "b.txt": NEW},
    ],
)
def test_an_upgrade_is_followed_through_includes_and_moves(was, files):
    assert was(files, "1.1") == "1.0"


@pytest.mark.parametrize(
    "files",
    [
        {"docs/requirements.txt": (OLD, NEW)},
        {"requirements.txt": NEW, "tools/requirements.txt": (OLD, NEW)},
        {"requirements.txt": (OLD, "tax-rates==1.2")},
        {"requirements.txt": (OLD, "")},
        {"requirements.txt": ("tax-rates==1.1.0", NEW)},
        {"requirements.txt": ("tax-rates==1.*", NEW)},
        {"requirements.txt": (OLD, NEW), "requirements-min.txt": ("tax-rates==0.9", NEW)},
        {"uv.lock": ("<<<<<<< HEAD", "package = 1"), "Pipfile.lock": ("[]", "{")},
    ],
)
def test_what_does_not_show_this_environments_past_is_no_upgrade(was, files):
    assert was(files, "1.1") == "1.1"


def test_included_files_are_listed_even_in_a_circle(tmp_path):
    (tmp_path / "requirements.txt").write_text("-r base.in")
    (tmp_path / "base.in").write_text("-r requirements.txt\n-cpins.txt")
    assert included_files(tmp_path) == {"requirements.txt", "base.in", "pins.txt"}


PRIVATE = "https://packages.invalid/simple"
ENTRY = '[[package]]\nname = "rates"\nversion = "1"\n'
INDEX = "an index of the project's choice"
POETRY = "[tool.poetry.dependencies]\nrates = "
UV_INDEX = f'[[tool.uv.index]]\nname = "ours"\nurl = "{PRIVATE}"\n'


@pytest.mark.parametrize(
    ("path", "text", "source"),
    [
        ("pyproject.toml", "[tool.uv.sources]\nrates = {workspace = true}", "this workspace"),
        ("pyproject.toml", "[tool.uv.sources]\nRates = [{index = 'ours'}]", INDEX),
        ("pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']", "this workspace"),
        ("pyproject.toml", "[project]\nname = 'rates'", "this workspace"),
        ("pyproject.toml", "[project]\ndependencies = ['rates @ https://a.invalid/b']", "a URL"),
        ("pyproject.toml", UV_INDEX, INDEX),
        ("pyproject.toml", UV_INDEX + "explicit = true", ""),
        ("pyproject.toml", POETRY + "{path = '../rates'}", "a local path"),
        ("pyproject.toml", POETRY + "{git = 'https://a.invalid/b'}", "a repository"),
        ("pyproject.toml", POETRY + "{version = '1', source = 'ours'}", INDEX),
        ("pyproject.toml", POETRY + "'1'", ""),
        ("uv.lock", ENTRY + "source = {editable = 'libs/tax'}", "a local path"),
        ("uv.lock", ENTRY + f"source = {{registry = '{PRIVATE}'}}", INDEX),
        ("poetry.lock", ENTRY + f"[package.source]\ntype = 'legacy'\nurl = '{PRIVATE}'", INDEX),
        ("pdm.lock", ENTRY + "git = 'https://a.invalid/b'", "a repository"),
        ("pylock.toml", "[[packages]]\nname = 'rates'\ndirectory = {path = 'a'}", "a local path"),
        ("Pipfile.lock", '{"default": {"rates": {"index": "ours"}}}', INDEX),
        ("Pipfile", "[packages]\nrates = {path = 'a'}", "a local path"),
        ("requirements.txt", "-e ./libs/tax[fast]", "a local path"),
        ("requirements.txt", "wheels/rates-1.0-py3-none-any.whl", "a local path"),
        ("requirements.txt", "git+ssh://git@a.invalid/b/rates.git@v1", "a repository"),
        ("requirements.txt", "-e git+https://a.invalid/b#egg=rates", "a repository"),
        ("requirements.txt", f"rates==1\n--extra-index-url {PRIVATE}", INDEX),
        ("requirements.txt", "rates==1", ""),
        ("uv.lock", "<<<<<<< HEAD", "an unknown place, since uv.lock cannot be parsed"),
    ],
)
def test_a_package_from_elsewhere_is_known_as_such(tmp_path, path, text, source):
    (tmp_path / "libs/tax").mkdir(parents=True)
    (tmp_path / "libs/tax/pyproject.toml").write_text("[project]\nname = 'rates'")
    (tmp_path / path).write_text(text)
    assert source_of(tmp_path, "rates") == source


def test_a_member_takes_its_sources_from_the_top_of_the_workspace(tmp_path):
    top = "[tool.uv.workspace]\nmembers = ['*']\n[tool.uv.sources]\nrates = {path = '../a'}"
    (tmp_path / "pyproject.toml").write_text(top)
    (tmp_path / "shop").mkdir()
    assert source_of(tmp_path / "shop", "rates") == "a local path"


def test_the_installer_is_asked_where_a_package_came_from(tmp_path, monkeypatch):
    info = tmp_path / "rates-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: rates\nVersion: 1\n")
    (info / "direct_url.json").write_text('{"url": "https://a.invalid/b", "vcs_info": {}}')
    monkeypatch.syspath_prepend(tmp_path)
    assert source_of(tmp_path, "rates") == "a repository"


@pytest.mark.parametrize(
    ("path", "entry", "added"),
    [
        ("uv.lock", '[[package]]\nname = "{}"\nversion = "1"\n', ""),
        ("requirements.txt", "{}==1\n", "1"),  # It may have come along with another package.
    ],
)
def test_a_lock_shows_what_was_added_and_removed(tmp_path, path, entry, added):
    old, new = ("".join(map(entry.format, ("kept", name))).encode() for name in ("gone", "new"))
    before = locked_versions_before({path: (old, new)}, {"kept": "1", "new": "1"}, tmp_path)
    assert before == {"kept": "1", "gone": "1", "new": added}
    from_elsewhere = {"kept": "7", "new": "1"}
    assert locked_versions_before({path: (old, new)}, from_elsewhere, tmp_path) == from_elsewhere


PIECES = [
    "tax-rates",
    "==",
    "1.1",
    ";",
    HERE,
    "\\",
    "\n",
    " ",
    "#",
    "-r",
    "-e",
    "[",
    "@",
    "/",
    "\0",
]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_line_hides_the_pin_before_it(tmp_path_factory, junk):
    junk = junk.replace("tax-rates", "other")
    changed = {"requirements.txt": (f"{OLD}\n{junk}".encode(), f"{NEW}\n{junk}".encode())}
    root = tmp_path_factory.getbasetemp() / "empty"
    assert locked_versions_before(changed, {"tax-rates": "1.1"}, root) == {"tax-rates": "1.0"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_users_index_is_found_however_pips_file_was_saved(tmp_path, monkeypatch, encoding):
    settings = "# für Zoë\r\n[global]\r\nindex-url = https://example.com/simple\r\n"
    (tmp_path / "pip.conf").write_bytes(settings.encode(encoding))
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.delenv("PIP_INDEX_URL", raising=False)
    assert "https://example.com/simple" in search_for(tmp_path, (), with_uv=False).places
