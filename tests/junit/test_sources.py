"""Whatever may hold results is read, or is named."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_error_triage.cli import main
from pytest_error_triage.junit import sources
from pytest_error_triage.model.errors import Refusal

RED = b'<testsuite><testcase name="a"><failure message="wrong"/></testcase></testsuite>'


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def tarred(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def nested(layers):
    content = zipped({"a.xml": RED})
    for _ in range(layers - 1):
        content = zipped({"in.zip": content})
    return content


TAR = tarred({"./a.xml": RED, "b.xml": RED, "log.txt": b"<"})
PACKED = {
    "one.xml.gz": gzip.compress(RED),
    "plain.tar": TAR,
    "r.tgz": gzip.compress(TAR),
    "r.tar.bz2": bz2.compress(TAR),
    "r.tar.xz": lzma.compress(TAR),
    "r.zip": nested(2),
    "build.log.gz": gzip.compress(b"<"),
}


@pytest.mark.parametrize("pack", [None, zipped, tarred])
def test_every_kind_of_archive_is_read_in_a_folder_or_in_another(tmp_path, pack):
    for name, content in ({"artifact": pack(PACKED)} if pack else PACKED).items():
        (tmp_path / name).write_bytes(content)
    top = tmp_path / "artifact" if pack else tmp_path
    found = {each.name.removeprefix(f"{top}/") for each in sources.read_sources([top], pytest.fail)}
    tars = ("plain.tar", "r.tgz", "r.tar.bz2", "r.tar.xz")
    in_tars = {f"{tar}/{name}.xml" for tar in tars for name in "ab"}
    assert found == {"one.xml.gz", "r.zip/in.zip/a.xml", *in_tars}


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("r.7z", lambda: b"7z", "r.7z: this kind of archive cannot be read"),
        ("r.tar.zst", lambda: b"", "r.tar.zst: this kind of archive cannot be read"),
        ("r.zip", lambda: nested(6), "in.zip: archives are nested deeper"),
        ("r.tar", lambda: TAR[:1024], "r.tar: the archive is damaged"),
        ("r.tgz", lambda: gzip.compress(TAR)[:-9], "r.tgz: the archive is damaged"),
        ("r.xml.gz", lambda: gzip.compress(b" " * (17 << 20)), "r.xml.gz: it is packed beyond"),
        ("r.zip", lambda: zipped({f"{n}.tar": TAR for n in range(4)}), "out.zip: .*10 files"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(tmp_path, monkeypatch, name, make, message):
    monkeypatch.setattr(sources, "MAX_MEMBERS", 10)
    (tmp_path / "out.zip").write_bytes(zipped({name: make()}))
    with pytest.raises(Refusal, match=message):
        list(sources.read_sources([tmp_path], pytest.fail))


@settings(derandomize=True, deadline=None, database=None)
@given(st.sampled_from(["plain.tar", "r.tgz", "r.tar.bz2", "r.tar.xz"]), st.floats(0, 1))
def test_an_archive_that_was_cut_short_never_loses_a_file_in_silence(tmp_path_factory, name, share):
    path = tmp_path_factory.getbasetemp() / name
    path.write_bytes(PACKED[name][: int(len(PACKED[name]) * share)])
    with suppress(Refusal):
        assert len(list(sources.read_sources([path], pytest.fail))) == 2


def test_a_hidden_or_linked_folder_is_named_if_it_could_hold_results(tmp_path):
    for name in (".shard/a.xml", ".cache/a.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(RED)
    (tmp_path / "link").symlink_to(".shard")
    warnings = []
    assert list(sources.read_sources([tmp_path], warnings.append)) == []
    assert [each.split()[0] for each in warnings] == [f"{tmp_path}/.shard", f"{tmp_path}/link"]


@pytest.mark.parametrize(
    ("message", "other", "is_used"),
    [
        ("exited with error code 1", "", True),
        ("exit status 2", "", True),
        ("exited with error code 1", '<testcase name="b"/>', False),
        ("ValueError: no total", "", False),
    ],
)
def test_a_suites_log_explains_only_a_lone_testcase_without_a_reason(
    tmp_path, monkeypatch, capsys, message, other, is_used
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.xml").write_text(
        f'<testsuite><testcase name="a"><error message="{message}"/></testcase>{other}'
        "<system-err>ModuleNotFoundError: No module named 'rates'</system-err></testsuite>"
    )
    assert main(["junit", "in.xml", "-o", "once.xml"]) == 1
    assert ("rates" in capsys.readouterr().out) is is_used
    main(["junit", "once.xml", "-o", "twice.xml"])
    assert (tmp_path / "once.xml").read_text() == (tmp_path / "twice.xml").read_text()
