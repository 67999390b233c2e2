<?xml version="1.0" encoding="utf-8"?>
<testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="4" skipped="1" tests="8" time="0.315" timestamp="2026-12-31T23:07:44.725371+00:00" hostname="ci"><properties><property name="triage.records" value="eJzNV21P4zgQ/itWvvSOLVze0/SOkxD0w0p73ROL9gsg1nUmNNfUiWwHqBD//cZJ+hIS6Mse0gkJtfaMPTPP84ynzwZwJRKQxvD62RDAMhEZw2eDZxEk+MlQIJX8Tf+/k9MsP8kXw2H5TWWKpkbfoErBPFfVATFN0kLUp+VTKgGPYDTVhg8gooQpfTqjCu4zscDN72dfPl+cXX3+OkYTUaTagUoJQiUZxyV4SCLgTC+fLZdHQmQC9xgt5Nqe+OT0lLi4zuEJo1WQ4955JjArRdQUCMOkSCbKz/CU4zLVxxGK2+00LWtIGief6HD01XdqkXcGNAcp6X0rpBtOPhHyOAUBeoX8EReclTeXRdT3m09BbHkscMLIt80/f7F/rZyWbttd8NxcJAzkSYXMS9+IBZ0vsaBq2okmRp0mHEO2LHSoL6kta4xfbl9u+4ZEbvAITzNPTNNyAssPrDAMPQ+/BdpgiYYXuKYdDQLP9gY6ijylXINe0qmx2X+TCGXSuFhnhGjYuCqL+ZyWxmkyg3SBQCaSsCnl9/B7iaqOmgjKSaI0nUo66wLo8DJ05jqGfFGabWV2xaBnLMUTstb4kmWzkiqaSeWd+ttGhCdk7f6KOroOspCachUes6QMRTMSb6rRWZ21AsXuG1ESx+hiHBMBqhCccHJEdDU+bS44xq3Ol8oKvFelQAT7FfaIc9+Yga7hJA6oabo0gniC8e2n/jS7T/idlru8zjHVR/Q8nRZcgbBv/1ddgWeK9FYhHh0d9f6zDmGvO0T7lgO6RUeo+6rY7lDxBlZdWja9QRj6KGMtZNc0/U0x+7E/8YPID6nFWmJubG4Xc2cFG7J+D7L3xdw7jKm9tsw/iA7GS4cEQ8eKTIDQDrEN7CtBbYvqkT+vtqvLs/G3z6Px1VpsyA8OJYuO8ShQTc0hr3lGRudfx+PL0bfR1Ybq1o5k6dgQ2xTYbF3b7kI6Nomx6pRMinsyAfwMZJEVJN3owBwU1nY2xPaGXS6RIKvX4Hx1/6W+vtQa2khI45Yiu2wburwelYlapnu7cXCVGJksSA4g9paoY7clusKyS58O/gWB/uA5jj8IHc2Upokd2r4T4HMchJZv24OGhiPTC2MnDk2Iywe54l7MIhp6cYQPMdube6jXGUQ/z7y/R5d/nY0bzCuPFk2+Ld+zHoIsEsSGVFZE0oUkm4csc854OR6sDOd0tmRIDgJ7B469LWqWb3qpdf6QiIzP0Wgpf8pYhk0D6TjFp5vc7HTDjdHi3HeaFtBm2k7x7s20oM20GrlOnvmm7biaRIPQxP8NDnk+8wYujUO/PdQ1Nvtv4fvOM+AEjWdgR/AOHO9W3AWJ3KRVcd5k5ZrTVo1kA8Qh2TFY/SMr0nNcrRhi7eiKueUim9BJCnd7spuWyOsCfRy5r6aADbHg5Mdudf9xojNatw3rAOi6nlLqxoxGAUwsZu/dzpJ5ngn1MWMrR8EeFxynbNRk1OxrY9x7PbZqe9K7AJbMadojWHE9TKzdN1vWRbmqUawyILUbSfi2N9a1Wq1pM5p1Z9oWjywm/4CuhFHb7N2m3I6ZtUaks00NLMcr25QVeAM/3GxTgUtdDxiLHS9stanG5kHjqtscV7eV5sAGtWLjq8n0FcaxyOZ42RrwrgqLRM707+XsUbO7UNkcGx4zhkoU0CUjMAPPsmx/whxPV/9fMocZ5w==" /><property name="triage.run" value="eJzFlF1v0zAUhv8K8i1Llq/GSSUupjIYUhkTlIuBpsqxndYstS3bgUUT/53jdkx1WDvBDbloGvs5r4/Pee17JBiXTrgBTe/hP5qiBmNCaZ1WJa+rnJRt2lZFTik6QU5sOJqmuK7wpCrKIsYlzqs8P0FUbTbCQXRbJKQtM14XFU0nCSvSMikmRdswTFKe4qypkyzPclBrDJF0DTFMWKp66ZDXYbACmnBckmpSUs4yGNWDWysJ43mcZnHqRwi9JStu0fTrPZLEp4X4HaeSe5Xv3FixDQA6ztDPk0dISEGVbMVqhIHyPvZNyG8kCxgg4jJgeimcJsZyE4CTOInzfXBDzC1TP2QkXKSHgC3iIk7GbK8taflo8SQuAo71pguQZLzVXY2EHG21DIU0cWurOQ2gFLSCeuiuX62GEYPD1PWw2oCX7Kiy2VhqcNyGXarjbCzlmYgbo0zkjIBW/7HXpwIMN71sieh6w8M80jLGTwTcgffcqNJ1KG0EmDSQ8g0OkR7eXTSQzR8tqf3mb7yxJRMOhgPLXl0vLj5cXpx9uvh0fv7ax5Ku9xNBrjvq8+JNtUfsA4svBybmZ5dv96ZmMYhEVUDMlmfz+aHw2XK2uL46PzL9YT4/WxwBLj+/P//4bnYYWLx7fyi8dzRSbWt3Z/oBeJnAE1qTuFaZzR7TCdnfvbirymUJXr/5eQLH/ruixG3bco+U/t0JFOmtyZaPJose/BYx3pHhVYKgeUYpx4QB5dOmFx2zp3atNMCW+76CEJzONMmzIkvTGh6MMSzaELs70kKi3Rck5kcKnNGK1M2kmbQNqRPMedPSsuBNU1dVTrMkSXHaNhD1Q5lb8NO+aWBUGQaXDqTvTWxP/e/SpxTrYTrdfjnliDfjQaBTcDUsNbGW26/+BSuxV2u4hrnJbp6P9KfsnwLtrdCas78LNVBof66OMf7q5OwYITZaGXeU8KmYXjsQuvHnViq3KxI7Wu7nlf9H1Z6vyM4msM8H/aObfC6T7TXXdZy6nVD8e+UnM4D6/gJ1Nsvv" /><property name="triage.schema" value="1" /><property name="triage.result" value="partial" /><property name="triage.counts" value="{&quot;tests&quot;: 8, &quot;failing&quot;: 4, &quot;recovered&quot;: 1, &quot;causes&quot;: 4, &quot;categories&quot;: {&quot;TRANSIENT&quot;: 0, &quot;PERMANENT&quot;: 1, &quot;VALIDATION&quot;: 3, &quot;CONTEXT&quot;: 0}, &quot;quarantined&quot;: 0}" /><property name="triage.fix_plan" value="1. import Decimal from decimal in tests/test_shop.py (risk: low; automatic: yes)&#10;2. Correct the code or the expectation at tests/test_shop.py:21: assert not 'password=***' (risk: medium; automatic: no)&#10;3. Look at the change at prices.py:2. test_total: assert 6 == 4 (risk: medium; automatic: no)" /><property name="triage.escalation" value="4. PERMANENT, failed 1 time.&#10;   Error: ValueError: only the marker makes this permanent&#10;   Tried: attempt 1: only the marker makes this permanent&#10;   Probable cause: only the marker makes this permanent.&#10;   Next: Change the environment or the account behind &quot;only the marker makes this permanent&quot;.&#10;   Next: Then run `pytest tests/test_shop.py::test_marked`." /><property name="triage.report" value="## Triage&#10;&#10;**partial: 1 recovered, 4 still failing from 4 causes**&#10;&#10;| # | Category | Tests | Where | Cause |&#10;| --- | --- | --- | --- | --- |&#10;| 1 | VALIDATION | 1 | tests/test_shop.py:41 | name 'Decimal' is not defined |&#10;| 2 | VALIDATION | 1 | tests/test_shop.py:21 | assert not 'password=\*\*\*' |&#10;| 3 | VALIDATION | 1 | prices.py:2 | likely this change; the test ran it |&#10;| 4 | PERMANENT | 1 | tests/test_shop.py:37 | only the marker makes this permanent |&#10;&#10;### Fix plan&#10;&#10;| # | Step | Risk | Automatic |&#10;| --- | --- | --- | --- |&#10;| 1 | import Decimal from decimal in tests/test_shop.py | low | yes |&#10;| 2 | Correct the code or the expectation at tests/test_shop.py:21: assert not 'password=\*\*\*' | medium | no |&#10;| 3 | Look at the change at prices.py:2. test_total: assert 6 == 4 | medium | no |&#10;&#10;**3.** prices.py:2&#10;&#10;```diff&#10;- return n * 2&#10;+ return n * 3&#10;```&#10;&#10;### Escalation&#10;&#10;**4.** PERMANENT, failed 1 time.&#10;&#10;- Error: ValueError: only the marker makes this permanent&#10;- Tried: attempt 1: only the marker makes this permanent&#10;- Probable cause: only the marker makes this permanent.&#10;- Next: Change the environment or the account behind &quot;only the marker makes this permanent&quot;.&#10;- Next: Then run \`pytest tests/test_shop.py::test_marked\`.&#10;&#10;### Failing tests&#10;&#10;| # | Tests | Reproduce |&#10;| --- | --- | --- |&#10;| 1 | tests/test_shop.py::test_import | `pytest tests/test_shop.py::test_import` |&#10;| 2 | tests/test_shop.py::test_login_fails\[password=hunter2\] | `pytest 'tests/test_shop.py::test_login_fails[password=hunter2]'` |&#10;| 3 | tests/test_shop.py::test_total | `pytest tests/test_shop.py::test_total` |&#10;| 4 | tests/test_shop.py::test_marked | `pytest tests/test_shop.py::test_marked` |&#10;&#10;### Recovered&#10;&#10;| Test | Attempts | From |&#10;| --- | --- | --- |&#10;| tests/test_shop.py::test_recovers | 2 | connection reset |&#10;" /></properties><testcase classname="tests.test_shop" name="test_total" time="0.001"><failure message="assert 6 == 4&#10; +  where 6 = &lt;function total at 0x7f15c739d620&gt;(2)&#10; +    where &lt;function total at 0x7f15c739d620&gt; = prices.total">def test_total():
&gt;       assert prices.total(2) == 4
E       assert 6 == 4
E        +  where 6 = &lt;function total at 0x7f15c739d620&gt;(2)
E        +    where &lt;function total at 0x7f15c739d620&gt; = prices.total

tests/test_shop.py:11: AssertionError

--- triage ---
VALIDATION: assert 6 == 4
Suspect (likely): prices.py line 2
Fix plan: Look at the change at prices.py line 2. test_total: assert 6 == 4 (risk: medium; automatic: no)</failure></testcase><testcase classname="tests.test_shop" name="test_login_passes[password=hunter2]" time="0.005" /><testcase classname="tests.test_shop" name="test_login_fails[password=hunter2]" time="0.001"><failure message="AssertionError: assert not 'password=***'">login = 'password=***'

    @pytest.mark.parametrize("login", ["password=***"])
    def test_login_fails(login):
&gt;       assert not login
E       AssertionError: assert not 'password=***'

tests/test_shop.py:21: AssertionError

--- triage ---
VALIDATION: assert not 'password=***'
Fix plan: Correct the code or the expectation at tests/test_shop.py line 21: assert not 'password=***' (risk: medium; automatic: no)</failure></testcase><testcase classname="tests.test_shop" name="test_login_skipped[password=hunter2]" time="0.000"><skipped type="pytest.skip" message="not today">/builds/shop/tests/test_shop.py:26: not today</skipped></testcase><testcase classname="tests.test_shop" name="test_recovers" time="0.000"><flakyFailure type="ConnectionResetError" message="ConnectionResetError: [Errno 104] Connection reset by peer"><stackTrace>def test_recovers():
        calls.append(1)
        if len(calls) == 1:
&gt;           raise ConnectionResetError(104, "Connection reset by peer")
E           ConnectionResetError: [Errno 104] Connection reset by peer

tests/test_shop.py:32: ConnectionResetError</stackTrace></flakyFailure></testcase><testcase classname="tests.test_shop" name="test_marked" time="0.000"><failure message="ValueError: only the marker makes this permanent">@pytest.mark.triage(category="permanent")
    def test_marked():
&gt;       raise ValueError("only the marker makes this permanent")
E       ValueError: only the marker makes this permanent

tests/test_shop.py:37: ValueError

--- triage ---
PERMANENT: only the marker makes this permanent
Escalation: PERMANENT, failed 1 time.
  Error: ValueError: only the marker makes this permanent
  Tried: attempt 1: only the marker makes this permanent
  Probable cause: only the marker makes this permanent.
  Next: Change the environment or the account behind "only the marker makes this permanent".
  Next: Then run `pytest tests/test_shop.py::test_marked`.</failure></testcase><testcase classname="tests.test_shop" name="test_import" time="0.000"><failure message="NameError: name 'Decimal' is not defined">def test_import():
&gt;       Decimal(1)
        ^^^^^^^
E       NameError: name 'Decimal' is not defined

tests/test_shop.py:41: NameError

--- triage ---
VALIDATION: name 'Decimal' is not defined
Fix plan: import Decimal from decimal in tests/test_shop.py (risk: low; automatic: yes)</failure></testcase><testcase classname="tests.test_shop" name="test_interrupted" time="0.000" /></testsuite></testsuites>
