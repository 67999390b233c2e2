from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.changes.hunks import find_hunks, undone
from pytest_error_triage.changes.packages import pinned

texts = st.lists(st.sampled_from([b"a\n", b"b\n", b"c\n", b"\n", b"\xff\n"])).map(b"".join)
versions = st.tuples(st.none() | texts, st.none() | texts).filter(lambda pair: pair[0] != pair[1])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(["a.py", "b.py", "c.txt"]), versions))
def test_undoing_every_hunk_gives_the_old_files_back(files):
    now = {path: new for path, (_, new) in files.items()}
    assert now | undone(find_hunks(files), now) == {path: old for path, (old, _) in files.items()}


def test_other_line_ends_are_no_change():
    assert find_hunks({"a.py": (b"a\nb\n", b"a\r\nb\r\n")}) == []


def test_pins_are_read_from_each_kind_of_lock_file():
    assert pinned('[[package]]\r\nname = "Py_Yaml"\r\nversion = "6.0"\n') == {"py-yaml": "6.0"}
    assert pinned('{"httpx": {"hashes": [], "version": "==0.28.1"}}') == {"httpx": "0.28.1"}
    assert pinned("# a==1\nuvicorn[standard]==0.30 \\\n  --hash=x\nrich>=13") == {"uvicorn": "0.30"}
