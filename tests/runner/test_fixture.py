import pytest

SUITE = """
    import pytest

    def model(prompt):
        text = prompt if isinstance(prompt, str) else " ".join(m["content"] for m in prompt)
        if (size := len(text.split())) > 100:
            raise RuntimeError(f"prompt is too long: {size} tokens > 100 maximum")
        return text

    def test_text(triage):
        assert model(triage.fit("word " * 500))

    def test_chat(triage):
        chat = [{"role": "system", "content": "Be brief."}]
        chat += [{"role": "user", "content": f"turn {n} " * 10} for n in range(30)]
        answer = model(triage.fit(chat, count_tokens=lambda text: len(text.split())))
        assert answer.startswith("Be brief.") and answer.endswith("turn 29 ")

    def test_did_not_opt_in(triage):
        model("word " * 500)
"""


@pytest.fixture(autouse=True)
def suite(pytester):
    pytester.makepyfile(test_it=SUITE)


def test_a_test_that_opts_in_is_rerun_with_its_prompt_fitted(triaged):
    result = triaged()
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines(["*at least 400 tokens*", "*test_text*attempt 2*prompt fitted*"])


def test_without_triage_the_fixture_passes_the_prompt_through(triaged):
    triaged("--no-triage").assert_outcomes(failed=3)


def test_a_hook_replaces_the_compressor(pytester, triaged):
    pytester.makeconftest(
        """
        def pytest_error_triage_compress(prompt, max_tokens):
            assert 50 < max_tokens <= 100
            return ""
        """
    )
    result = triaged("-k", "test_text")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*assert ''"])


def test_the_fixture_works_in_a_test_whose_imports_are_rolled_back(pytester, triaged):
    pytester.makeconftest(
        """
        import sys, pytest
        from unittest import mock

        @pytest.fixture(autouse=True)
        def fake_sdk():
            with mock.patch.dict(sys.modules, openai=mock.Mock()):
                yield
        """
    )
    triaged().assert_outcomes(passed=2, failed=1)
