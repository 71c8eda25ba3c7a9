<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="2" skipped="1" tests="7" time="0.036" timestamp="2027-01-01T03:09:27.288208+00:00" hostname="tests"><testcase classname="test_a" name="test_good" time="0.000" /><testcase classname="test_a" name="test_bad[a b]" time="0.001"><failure message="AssertionError: the stock is wrong and this message is rather long so that it gets cut by the terminal&#10;assert 'a b' == 'c'&#10;  &#10;  #x1B[0m#x1B[91m- c#x1B[39;49;00m#x1B[90m#x1B[39;49;00m&#10;  #x1B[92m+ a b#x1B[39;49;00m#x1B[90m#x1B[39;49;00m">n = 'a b'

    @pytest.mark.parametrize("n", ["a b", "c"])
&gt;   def test_bad(n): assert n == "c", "the stock is wrong and this message is rather long so that it gets cut by the terminal"
                     ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: the stock is wrong and this message is rather long so that it gets cut by the terminal
E   assert 'a b' == 'c'
E     
E     #x1B[0m#x1B[91m- c#x1B[39;49;00m#x1B[90m#x1B[39;49;00m
E     #x1B[92m+ a b#x1B[39;49;00m#x1B[90m#x1B[39;49;00m

test_a.py:4: AssertionError</failure></testcase><testcase classname="test_a" name="test_bad[c]" time="0.000" /><testcase classname="test_a" name="test_skipped" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/src/test_a.py:5: unconditional skip</skipped></testcase><testcase classname="test_a" name="test_error" time="0.000"><error message="failed on setup with &quot;ConnectionError: refused&quot;">@pytest.fixture
&gt;   def broken(): raise ConnectionError("refused")
                  ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
E   ConnectionError: refused

test_a.py:8: ConnectionError</error></testcase><testcase classname="test_a.TestK" name="test_m" time="0.001"><failure message="AssertionError: 1 != 2">self = &lt;test_a.TestK testMethod=test_m&gt;

&gt;   def test_m(self): self.assertEqual(1, 2)
                      ^^^^^^^^^^^^^^^^^^^^^^
E   AssertionError: 1 != 2

test_a.py:11: AssertionError</failure></testcase><testcase classname="test_a.TestK" name="test_n" time="0.000" /></testsuite></testsuites>