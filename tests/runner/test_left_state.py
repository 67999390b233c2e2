from pytest_error_triage.runner.observed.left_state import LeftState


def test_a_frameworks_notes_on_another_test_class_are_not_blamed(pytester):
    pytester.makepyfile(
        test_it="""
        import unittest
        SETTINGS = {}

        class Base(unittest.TestCase):
            @classmethod
            def setUpClass(cls): cls.client = object()

        class TestPolluter(Base):
            def test_it(self): SETTINGS["language"] = "de"

        class TestVictim(Base):
            def test_it(self): assert not SETTINGS
        """
    )
    state = LeftState("test_it.py::TestVictim::test_it", pytester.path)
    pytester.inline_run(plugins=[state]).assertoutcome(passed=1, failed=1)
    assert [name for name in state.names() if name.startswith("test_it.")] == ["test_it.SETTINGS"]
