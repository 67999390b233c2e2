from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.changes.hunks import find_hunks, undone
from pytest_error_triage.changes.suspects import hunk_of, suspect_of

lines = st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n", b"\xff\n", b"@@ -1 +1 @@\n", b"\0\n"])
texts = st.lists(lines).map(b"".join)
versions = st.tuples(st.none() | texts, st.none() | texts).filter(lambda pair: pair[0] != pair[1])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(st.sampled_from(["a.py", 'b "é".py', "c.txt"]), versions))
def test_undoing_every_hunk_gives_the_old_files_back(files):
    now = {path: new for path, (_, new) in files.items()}
    hunks = find_hunks(files)
    assert now | undone(hunks, now) == {path: old for path, (old, _) in files.items()}
    assert len({hunk.id for hunk in hunks}) == len(hunks)


def test_other_line_ends_change_data_but_not_a_module():
    both = (b"a\nb\n", b"a\r\nb\r\n")
    assert [hunk.path for hunk in find_hunks({"a.py": both, "a.csv": both})] == ["a.csv"]


def test_a_file_that_was_renamed_and_edited_has_a_hunk_for_each():
    old = b"".join(b"VALUE_%d = 1\n" % n for n in range(9))
    move, edit = find_hunks({"a.py": (old, None), "b.py": (None, old.replace(b"4 = 1", b"4 = 2"))})
    assert (move.renamed_from, edit.path, edit.start, edit.added) == (
        "a.py",
        "b.py",
        5,
        (b"VALUE_4 = 2\n",),
    )


def test_the_users_settings_for_diffs_change_no_hunk(monkeypatch, tmp_path):
    config = "[diff]\nnoprefix = true\ninterHunkContext = 9\nexternal = false\n[color]\nui = always"
    (tmp_path / "config").write_text(config)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_DIFF_OPTS", "-u5")
    hunks = find_hunks({"a.py": (b"a\nb\nc\n", b"x\nb\ny\n")})
    assert [(hunk.start, hunk.end) for hunk in hunks] == [(1, 1), (3, 3)]


def test_a_suspect_finds_its_own_hunk_after_a_move_and_never_its_twin():
    def module(first, second, top=""):
        return f"{top}def a():\n    return {first}\n\ndef b():\n    return {second}\n".encode()

    def hunks(new):
        return find_hunks({"m.py": (module(1, 1), new)})

    first, second = map(suspect_of, hunks(module(2, 2)))
    mended_and_moved = hunks(module(1, 2, top="import os\n"))
    assert hunk_of(first, mended_and_moved) is None
    assert hunk_of(second, mended_and_moved).start == 6


def test_a_diff_that_is_cut_short_says_so():
    new = b"".join(b"x = %d\n" % n for n in range(10)) + b"y = '" + b"y" * 300 + b"'\n"
    [hunk] = find_hunks({"m.py": (b"old = 1\n", new)})
    *shown, long, rest = suspect_of(hunk, 11).diff
    assert shown == ["- old = 1", "+ x = 7", "+ x = 8", "+ x = 9"]
    assert (long[-4:], rest) == ("y...", "+ ... (7 more lines)")
