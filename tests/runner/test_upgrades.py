import pytest


@pytest.mark.parametrize(
    ("imports", "call"),
    [("from web import Client", "Client(app=1)"), ("import web as w", "w.Client(app=1)")],
)
def test_a_call_that_no_longer_fits_names_the_package_that_it_never_entered(
    pytester, triaged, monkeypatch, tmp_path, imports, call
):
    def install(version, parameter):
        sources = {
            "web": f"class Client:\n    def __init__(self, {parameter}): pass",
            "tokens": "def make(): return 'x'",
        }
        for name, source in sources.items():
            (info := tmp_path / version / f"{name}-{version}.dist-info").mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: {name}")
            (info / "RECORD").write_text(f"{name}.py,,")
            (info.parent / f"{name}.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / version))

    test = f"import tokens\n{imports}\n\ndef test_get():\n    tokens.make()\n    {call}\n"
    pytester.makepyfile(test_it=test)
    install("1.0", "app")
    triaged()
    install("2.0", "transport")
    triaged().stdout.fnmatch_lines(["*1  VALIDATION * web 1.0 * 2.0 *", "*(the error names it)*"])


def test_a_library_that_an_upgrade_broke_is_to_be_upgraded_too(
    pytester, triaged, monkeypatch, tmp_path
):
    pytester.makepyfile(test_it="def test_it():\n    import api\n")
    for version, source in {"1.0": "OLD = 1", "2.0": ""}.items():
        site = tmp_path / version / "site-packages"
        (info := site / f"web-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text("Name: web")
        (info / "RECORD").write_text("web.py,,")
        (site / "web.py").write_text(source)
        (site / "api.py").write_text("from web import OLD")
        monkeypatch.setenv("PYTHONPATH", str(site))
        printed = " ".join(triaged().stdout.str().split())
    assert "upgrade api to suit web 2.0" in printed.replace(" medium no", "")
