import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pathspec import GitIgnoreSpec

from pytest_error_triage.plan.owners import Owners


def owners_in(root, text, folder=".github"):
    (root / folder).mkdir(exist_ok=True)
    (root / folder / "CODEOWNERS").write_text(text, encoding="utf-8", newline="")
    owners = Owners(root)
    return lambda path: " ".join(owners.of(path))


GITHUB = r"""
# everything else
*                 @shop/all
*.js              @web  # and not @this
/build/logs/      @ops ops@shop.example
docs/*            @writers
apps/             @apps
/apps/vendored
**/fixtures       @qa
/my\ notes/       @ana
/pages/\[id\].py  @routes
/cart/*.[ch]      @range
!/cart/           @negated
/cart/            payments
"""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("src/a.js", "@web"),
        ("build/logs/deep/a.js", "@ops ops@shop.example"),
        ("old/build/logs/a.py", "@shop/all"),
        ("docs/a.md", "@writers"),
        ("docs/deep/a.md", "@shop/all"),
        ("Docs/a.md", "@shop/all"),
        ("src/apps/a.py", "@apps"),
        ("apps/vendored/a.py", ""),
        ("tests/fixtures/deep/a.py", "@qa"),
        ("my notes/a.py", "@ana"),
        ("pages/[id].py", "@routes"),
        ("cart/a.c", "@shop/all"),
        ("../elsewhere/a.js", ""),
        ("/usr/lib/a.js", ""),
    ],
)
def test_on_github_the_last_valid_line_that_matches_wins(tmp_path, path, expected):
    assert owners_in(tmp_path, GITHUB)(path) == expected


GITLAB = r"""
* @all
\#notes.txt @ana
internal/a.py @anywhere

[Payments][2] @payments @@maintainer
!/pay/generated/
/pay/
/pay/refunds.py @refunds, nobody @group/sub.group

^[Docs]
*.md @writers @all
/manual @no-slash

[PAYMENTS]
/pay/old/ @archive
"""


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("#notes.txt", "@ana"),
        ("src/internal/a.py", "@anywhere"),
        ("pay/deep/a.py", "@all @payments @@maintainer"),
        ("pay/refunds.py", "@all @refunds @group/sub.group"),
        ("pay/generated/a.py", "@all"),
        ("pay/old/a.md", "@all @archive @writers"),
        ("manual/a.py", "@all"),
    ],
)
def test_on_gitlab_each_section_adds_its_owners(tmp_path, path, expected):
    assert owners_in(tmp_path, GITLAB, folder="")(path) == expected


def test_a_file_that_both_services_would_read_follows_the_one_that_runs_the_ci(tmp_path):
    assert owners_in(tmp_path, "lib/a.py @lib", folder="docs")("src/lib/a.py") == ""
    (tmp_path / ".gitlab-ci.yml").touch()
    assert Owners(tmp_path).of("src/lib/a.py") == ("@lib",)


def test_only_the_first_file_counts(tmp_path):
    assert Owners(tmp_path).of("a.py") == ()
    for folder in (".gitlab", "docs", "", ".github"):
        assert owners_in(tmp_path, f"* @in{folder}", folder)("a.py") == f"@in{folder}"


def test_paths_count_from_the_top_of_the_repository(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    (tmp_path / "backend").mkdir()
    owners_in(tmp_path, "\ufeff/backend/shop/ @backend\r\n/shop/ @other\r\n")
    assert Owners(tmp_path / "backend").of("shop/cart.py") == ("@backend",)


NAMES = st.sampled_from(["a", "b", "a.py", ".b"])
GLOBS = st.lists(NAMES | st.sampled_from(["*", "**", "*.py", "?"]), max_size=2)
SLASH = st.sampled_from(["", "/"])
SEEDED = settings(derandomize=True, deadline=None, database=None)


@SEEDED
@given(SLASH, GLOBS, NAMES, SLASH, st.lists(NAMES, min_size=1, max_size=4))
def test_githubs_patterns_match_what_gitignores_do(tmp_path_factory, lead, globs, last, end, parts):
    pattern, path = lead + "/".join([*globs, last]) + end, "/".join(parts)
    owned = owners_in(tmp_path_factory.mktemp("repository"), f"{pattern} @team")(path)
    assert bool(owned) == GitIgnoreSpec.from_lines([pattern]).match_file(path)


@SEEDED
@given(st.text("[]^!#\\/*@a. \t\r\n\f\u2028", max_size=30), st.sampled_from([".github", ".gitlab"]))
def test_any_text_gives_owners_that_it_names(tmp_path_factory, text, folder):
    found = owners_in(tmp_path_factory.mktemp("repository"), text, folder)("a/a.a")
    assert all("@" in owner and owner in text for owner in found.split())
    # The last rule that matches wins, so no text before it can take its files away.
    repository = tmp_path_factory.mktemp("repository")
    assert "@last" in owners_in(repository, f"{text}\n* @last", folder)("a/a.a").split()


def test_a_file_that_powershell_wrote_is_read(tmp_path):
    (tmp_path / "CODEOWNERS").write_bytes("* @all\r\n/café/ @baristas\r\n".encode("utf-16"))
    assert Owners(tmp_path).of("café/menu.py") == ("@baristas",)
