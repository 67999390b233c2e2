<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testcase name="adds" time="0.002138" classname="test"/>
	<testcase name="total" time="0.002143" classname="test" failure="Expected values to be strictly equal:5 !== 6">
		<failure type="testCodeFailure" message="Expected values to be strictly equal:5 !== 6">
[Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

5 !== 6
] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  5 !== 6
  
      at TestContext.&lt;anonymous> (file:///builds/shop/cart.test.mjs:3:30)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 5,
    expected: 6,
    operator: 'strictEqual'
  }
}
		</failure>
	</testcase>
	<testcase name="later" time="0.000445" classname="test" failure="Expected values to be strictly equal:1 !== 2">
		<skipped type="todo" message="true"/>
		<failure type="testCodeFailure" message="Expected values to be strictly equal:1 !== 2">
[Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

1 !== 2
] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  1 !== 2
  
      at TestContext.&lt;anonymous> (file:///builds/shop/cart.test.mjs:4:44)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Test.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 1,
    expected: 2,
    operator: 'strictEqual'
  }
}
		</failure>
	</testcase>
	<testsuite name="stock" time="0.009509" disabled="0" errors="0" tests="2" failures="1" skipped="1" hostname="ci">
		<testcase name="skips" time="0.000373" classname="test">
			<skipped type="skipped" message="true"/>
		</testcase>
		<testcase name="gift" time="0.000241" classname="test" failure="Cannot read properties of null (reading 'x')">
			<failure type="testCodeFailure" message="Cannot read properties of null (reading 'x')">
Error [ERR_TEST_FAILURE]: Cannot read properties of null (reading 'x')
    at async Promise.all (index 0) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: TypeError [Error]: Cannot read properties of null (reading 'x')
      at TestContext.&lt;anonymous> (file:///builds/shop/cart.test.mjs:5:92)
      at Test.runInAsyncScope (node:async_hooks:206:9)
      at Test.run (node:internal/test_runner/test:796:25)
      at Suite.processPendingSubtests (node:internal/test_runner/test:526:18)
      at Test.postRun (node:internal/test_runner/test:889:19)
      at Test.run (node:internal/test_runner/test:835:12)
      at async Promise.all (index 0)
      at async Suite.run (node:internal/test_runner/test:1135:7)
      at async Test.processPendingSubtests (node:internal/test_runner/test:526:7)
}
			</failure>
		</testcase>
	</testsuite>
	<!-- tests 5 -->
	<!-- suites 1 -->
	<!-- pass 1 -->
	<!-- fail 2 -->
	<!-- cancelled 0 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 463.080495 -->
</testsuites>
