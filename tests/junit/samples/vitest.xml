<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="4" failures="2" errors="0" time="0.01163546">
    <testsuite name="vi/cart.test.mjs" timestamp="2026-12-25T06:17:25.113Z" hostname="ci" tests="4" failures="2" errors="0" skipped="1" time="0.01163546">
        <testcase classname="vi/cart.test.mjs" name="cart &gt; starts empty" time="0.002499291">
        </testcase>
        <testcase classname="vi/cart.test.mjs" name="cart &gt; reports an outage" time="0.006372887">
            <failure message="expected &apos;connection reset&apos; to be &apos;503 Service Unavailable&apos; // Object.is equality" type="AssertionError">
AssertionError: expected &apos;connection reset&apos; to be &apos;503 Service Unavailable&apos; // Object.is equality

Expected: &quot;503 Service Unavailable&quot;
Received: &quot;connection reset&quot;

 ❯ vi/cart.test.mjs:7:32
            </failure>
        </testcase>
        <testcase classname="vi/cart.test.mjs" name="cart &gt; reads the price list" time="0.001169562">
            <failure message="ENOENT: no such file or directory, open &apos;prices.json&apos;" type="Error">
Error: ENOENT: no such file or directory, open &apos;prices.json&apos;
 ❯ vi/cart.test.mjs:10:5

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { errno: -2, code: &apos;ENOENT&apos;, syscall: &apos;open&apos;, path: &apos;prices.json&apos; }
            </failure>
        </testcase>
        <testcase classname="vi/cart.test.mjs" name="cart &gt; converts currencies" time="0">
            <skipped/>
        </testcase>
    </testsuite>
</testsuites>
