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
