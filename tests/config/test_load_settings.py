import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_error_triage.config import schema
from pytest_error_triage.config import settings as values
from pytest_error_triage.config.load import HARNESS_FILE, load_settings
from pytest_error_triage.config.settings import Settings, SettingsError
from pytest_error_triage.model import ErrorType, Quarantine, Rule

CLEAN = """\
retry:
  max_retries: 5
  base_delay: 0.5
rules:
  - id: busy
    category: transient
    exception: shop.errors.Busy
    message: "später|try later"
    status: [503, 529]
safety:
  mode: dry-run
  require_confirmation: true
paths:
  allowed_modify: [src/]
fix:
  command: [my-fixer, --level, 3]
quarantine:
  - test: tests/test_pay.py::test_card[visa]
    until: 2031-03-01
    owner: "@payments"
"""
EXPECTED = Settings(
    retry=values.Retry(max_retries=5, base_delay=0.5),
    rules=(
        Rule(
            "busy",
            ErrorType.TRANSIENT,
            exception=("shop.errors.Busy",),
            message="später|try later",
            status=(503, 529),
        ),
    ),
    safety=values.Safety(mode="dry-run"),
    paths=values.Paths(allowed_modify=("src/",)),
    fix=values.Fix(command=("my-fixer", "--level", "3")),
    quarantine=(Quarantine("tests/test_pay.py::test_card[visa]", "2031-03-01", "@payments"),),
)


@pytest.fixture
def load(tmp_path):
    def load(content, name="triage.yaml"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(tmp_path, harness=True)

    return load


def test_without_a_file_the_defaults_apply_and_no_parser_is_imported(tmp_path):
    code = (
        "import sys, pathlib; from pytest_error_triage.config.load import *;"
        "print(load_settings(pathlib.Path()) == Settings(), 'ruamel.yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).split() == [
        b"True",
        b"False",
    ]


def test_every_setting_can_be_set_in_the_file():
    sections = {name: set(getattr(Settings(), name)._fields) for name in schema.SECTIONS}
    assert {name: set(keys) for name, keys in schema.SECTIONS.items()} == sections
    assert {*sections, "rules", "quarantine"} == set(Settings._fields)
    assert set(schema.RULE) == set(Rule._fields)
    assert set(schema.QUARANTINE) == set(Quarantine._fields)


FORMS = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("transient", "Transient").replace("dry-run", "DRY-RUN"),
    "no-break spaces": CLEAN.replace(" ", "\xa0"),
    "yes": CLEAN.replace("true", "yes"),
    "quoted": CLEAN.replace(": 5", ': "5"').replace("true", "'True'").replace("503", '"503"'),
    "empty sections": CLEAN + "junit:\nclassify: {}\ndestructive_commands: []\n",
    "document marks": f"---\n{CLEAN}---\n",
    "one value for a list": CLEAN.replace("[src/]", "src/"),
    "a command in one line": CLEAN.replace("[my-fixer, --level, 3]", "my-fixer --level '3'"),
    "a date with slashes": CLEAN.replace("2031-03-01", "2031/3/1"),
    "merge key": CLEAN.replace("  base_delay: 0.5", "  <<: {base_delay: 0.5, max_retries: 9}"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_means_the_same_however_it_was_saved(load, form):
    assert load(FORMS[form]) == EXPECTED


def test_the_file_may_be_named_yml(load):
    assert load(CLEAN, "triage.yml") == EXPECTED


@pytest.mark.parametrize("content", ["", "# nothing yet\n", "---\n", "rules:\n"])
def test_an_empty_file_gives_the_defaults(load, content):
    assert load(content) == Settings()


RULE = "rules:\n  - category: permanent\n"
ENTRY = "quarantine:\n  - test: a.py\n"
BOMB = "a: &a [x, x]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 9)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)
MISTAKES = [
    ("retry:\n\n\n  max_retrys: 2", "4: unknown key 'max_retrys'; did you mean 'max_retries'?"),
    ("max_retries: 2", "1: unknown key 'max_retries'; it belongs under 'retry'"),
    ("retry:\n  safety: {}", "2: unknown key 'safety'; it is a section"),
    ("retry:\n  budget: 1\n  budget: 2", "3: duplicate key 'budget', first set on line 2"),
    ("retry:\n  budget:\n\njunit:", "2: 'budget' has no value"),
    ("retry: {budget: -1}", "1: 'budget' must be a number of seconds, 0 or more"),
    ("retry: {budget: .nan}", "1: 'budget' must be a number"),
    ("retry: {budget: inf}", "1: 'budget' must be a number"),
    ("retry:\n  base_delay: 1,5", "2: 'base_delay' must be a number"),
    ("retry: {max_retries: 1.5}", "1: 'max_retries' must be a whole number"),
    ("retry: {max_retries: true}", "1: 'max_retries' must be a whole number"),
    ("retry: {jitter: 2}", "1: 'jitter' must be a number from 0 to 1"),
    ("retry: 3", "1: 'retry' must be 'key: value' pairs"),
    ("- retry", "1: the settings must be 'key: value' pairs"),
    ("junit: {strict: maybe}", "1: 'strict' must be true or false, not 'maybe'"),
    ("safety: {mode: dryrn}", "1: unknown mode 'dryrn'; did you mean 'dry-run'?"),
    ("paths:\n  allowed_modify:", "2: 'allowed_modify' has no value"),
    ("paths:\n  protected:\n    - *.pem", "3: not valid YAML"),
    ("fix: {timeout: 0}", "1: 'timeout' must be a number of seconds above 0"),
    ("fix:\n  command: say 'hi", "2: 'command' cannot be split"),
    ("rules: {id: a}", "1: 'rules' must be a list"),
    ("rules:\n  - {id: a, message: x}", "2: rule 'a' needs a 'category'"),
    (RULE, "2: rule 'rule-1' needs at least one condition"),
    (RULE + "    message: '('", "3: 'message' is not a valid regular expression"),
    (RULE + r"    message: (\w+\s?)+$", "3: 'message' repeats a repetition"),
    (RULE + "    code: x\n    status:", "2: rule 'rule-1' has no value for 'status'"),
    (RULE + "    status: 5030", "3: 'status' must be an HTTP status"),
    (RULE + "    exception: A, B", "3: 'exception' must be a class name"),
    ("rules:\n" + "  - {id: a, category: context, code: x}\n" * 2, "3: there is already a rule"),
    (ENTRY, "2: the quarantine of 'a.py' needs an 'until'"),
    (ENTRY + "    until: 01/02/2031", "3: 'until' must be a real date, written as YYYY-MM-DD"),
    (ENTRY + "    until: 2031-02-30", "3: 'until' must be a real date"),
    (ENTRY + "    untill: 2031-02-03", "3: unknown key 'untill'; did you mean 'until'?"),
    (ENTRY + "    owner: @ops", "3: not valid YAML"),
    ("quarantine: [a.py]", "1: an entry of 'quarantine' needs the keys 'test' and 'until'"),
    ("quarantine: [{until: 2031-02-03}]", "1: an entry of 'quarantine' needs a 'test'"),
    ("quarantine: {test: a.py}", "1: 'quarantine' must be a list"),
    ("quarantine:" + "\n- {test: a, until: 2031-02-03}" * 2, "3: the quarantine of 'a' is already"),
    ("retry:\n\tbudget: 1", "2: not valid YAML"),
    ('fix:\n  command: ["a", "b\n\n', "2: not valid YAML"),
    ("%YAML 1.0\n---\njunit: {}", "1: unknown YAML version"),
    ("junit: {}\n---\nretry: {budget: 1}", "3: a second YAML document"),
    ("fix: !!python/object/apply:os.getcwd []", "1: the YAML tag"),
    (b"junit:\n# caf\xe9", "2: byte 0xe9 is not valid UTF-8"),
    ("junit:\n# \x07", "2: character U+0007 is not allowed"),
    ("[" * 5000, "1: values are nested"),
    ("a: &a [*a]", "1: values are nested"),
    (BOMB, "1: the file expands to more than 100,000 values"),
    ("#" * (2 << 20), " the file is larger than the limit of 1 MiB"),
]


@pytest.mark.parametrize(("content", "message"), MISTAKES, ids=[m for _, m in MISTAKES])
def test_a_mistake_names_the_file_the_line_and_the_cause(load, content, message):
    with pytest.raises(SettingsError) as raised:
        load(content)
    assert str(raised.value).startswith(f"triage.yaml:{message}")


def test_two_settings_files_are_ambiguous(load):
    load("", "triage.yml")
    with pytest.raises(SettingsError, match=r"both triage\.yaml and triage\.yml"):
        load("")


def test_a_named_file_replaces_the_usual_one_and_must_exist(tmp_path):
    (tmp_path / "triage.yaml").write_text("broken: [")
    with pytest.raises(SettingsError, match=r"ci\.yaml: no such settings file"):
        load_settings(tmp_path, tmp_path / "ci.yaml")
    (tmp_path / "ci.yaml").write_text(CLEAN, encoding="utf-8")
    assert load_settings(tmp_path, tmp_path / "ci.yaml") == EXPECTED


def test_a_folder_is_not_a_settings_file(tmp_path):
    with pytest.raises(SettingsError, match="cannot read the file"):
        load_settings(tmp_path, tmp_path)


HARNESS = {
    "retry": {"max_retries": "not ours"},
    "git": {"branches": [{"a": None}], "note": 'a "quoted", [odd]: text'},
    "safety": {"mode": "Apply-And-Push", "max_auto_retries": "2", "audit": True},
    "paths": {"protected": ["vendor/"], "plans_file": "Plans.md"},
    "destructive_commands": {"allow_npm_install": True, "allow_pnpm_install": True},
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_harness_file_gives_its_three_sections_and_may_hold_other_keys(load, encoding):
    assert load(json.dumps(HARNESS, indent=2).encode(encoding), HARNESS_FILE) == Settings(
        safety=values.Safety(mode="apply-and-push", max_auto_retries=2),
        paths=values.Paths(protected=("vendor/",)),
        destructive_commands=values.DestructiveCommands(allow_npm_install=True),
    )


def test_the_yaml_overrides_the_harness_file_key_by_key(load):
    load(json.dumps(HARNESS), HARNESS_FILE)
    assert load("safety: {mode: dry-run}").safety == values.Safety("dry-run", max_auto_retries=2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"safety": {\n"mode": "yolo"}}', "2: 'mode' must be one of dry-run"),
        ('{"paths": {\n\n"protectd": []}}', "3: unknown key 'protectd'; did you mean 'protected'?"),
        ('{\n"safty": {"mode": "dry-run"}}', "2: unknown key 'safty'; did you mean 'safety'?"),
        ('{"paths": {},\n"paths": {}}', "2: duplicate key 'paths'"),
        ('{"safety": {"max_auto_retries": NaN}}', "1: 'max_auto_retries' must be a whole number"),
        ('{"safety":\n{"mode": "dry', "2: not valid JSON"),
        ("", "1: the file is empty"),
        ("[1]", "1: the settings must be 'key: value' pairs"),
    ],
)
def test_a_bad_harness_file_names_its_line_and_stops_only_fix(load, tmp_path, content, message):
    with pytest.raises(SettingsError) as raised:
        load(content, HARNESS_FILE)
    assert str(raised.value).startswith(f"{HARNESS_FILE}:{message}")
    assert load_settings(tmp_path) == Settings()


@pytest.mark.parametrize(
    ("name", "clean"), [("triage.yaml", CLEAN), (HARNESS_FILE, json.dumps(HARNESS))], ids=("y", "j")
)
@settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(
    start=st.integers(0, 300),
    cut=st.integers(0, 20),
    noise=st.binary(max_size=6) | st.text("\n :-[]{},&*!|>'\"%\\?<1eU", max_size=8).map(str.encode),
)
def test_a_damaged_file_gives_settings_or_a_settings_error(load, name, clean, start, cut, noise):
    data = clean.encode()
    try:
        result = load(data[:start] + noise + data[start + cut :], name)
    except SettingsError as error:
        result = str(error).partition(":")[0]
    assert result == name or isinstance(result, Settings)


def test_the_manual_lists_every_key_and_its_example_loads(load):
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text(encoding="utf-8")
    keys = [f"{section}.{key}" for section, known in schema.SECTIONS.items() for key in known]
    keys += [*schema.RULE, *schema.QUARANTINE]
    assert [key for key in keys if f"`{key}`" not in page] == []
    assert load(page.split("```yaml")[1].split("```")[0]).rules[0].id == "warehouse-busy"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("./tests/a.py", "tests/a.py"),
        (r"=.\tests\a.py::test[\xe9]", r"=tests/a.py::test[\xe9]"),
        (r"*test[\xe9]", r"*test[\xe9]"),
    ],
)
def test_a_quarantined_path_may_be_as_a_shell_completes_it(tmp_path, typed, meant):
    (tmp_path / "triage.yaml").write_text(f"quarantine: [{{test: '{typed}', until: 2031-03-01}}]")
    assert load_settings(tmp_path).quarantine[0].test == meant
