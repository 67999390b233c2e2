<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="5" failures="3" errors="0" time="41.055411">
	<testsuite tests="5" failures="3" time="0.006000" name="example.com/shop" timestamp="2026-12-25T06:18:05Z">
		<properties>
			<property name="go.version" value="go1.26.3 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop" name="TestTotal/discount" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal/discount&#xA;    cart_test.go:12: total = 10, want 9&#xA;--- FAIL: TestTotal/discount (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestOrder" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestOrder&#xA;    cart_test.go:20: dial tcp 127.0.0.1:38653: connect: connection refused&#xA;--- FAIL: TestOrder (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestCurrencies" time="0.000000">
			<skipped message="=== RUN   TestCurrencies&#xA;    cart_test.go:24: not yet&#xA;--- SKIP: TestCurrencies (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop" name="TestEmpty" time="0.000000"></testcase>
	</testsuite>
</testsuites>