<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="6" failures="4" errors="0" time="0.604">
  <testsuite name="cart" errors="0" failures="4" skipped="1" timestamp="2026-12-25T06:17:23" time="0.414" tests="6">
    <testcase classname="cart adds prices" name="cart adds prices" time="0.004">
    </testcase>
    <testcase classname="cart applies the discount" name="cart applies the discount" time="0.003">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 9
Received: 10
    at Object.toBe (/builds/shop/jest/cart.test.js:7:48)
    at Promise.finally.completed (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/builds/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/builds/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/builds/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart takes a gift" name="cart takes a gift" time="0.001">
      <failure>TypeError: Cannot read properties of undefined (reading &apos;amount&apos;)
    at amount (/builds/shop/src/cart.js:2:55)
    at Array.reduce (&lt;anonymous&gt;)
    at reduce (/builds/shop/src/cart.js:2:16)
    at Object.total (/builds/shop/jest/cart.test.js:9:30)
    at Promise.finally.completed (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/builds/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/builds/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/builds/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart takes two gifts" name="cart takes two gifts" time="0.001">
      <failure>TypeError: Cannot read properties of undefined (reading &apos;amount&apos;)
    at amount (/builds/shop/src/cart.js:2:55)
    at Array.reduce (&lt;anonymous&gt;)
    at reduce (/builds/shop/src/cart.js:2:16)
    at Object.total (/builds/shop/jest/cart.test.js:10:33)
    at Promise.finally.completed (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1834:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1774:10)
    at _callCircusTest (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1167:40)
    at _runTestInContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1103:3)
    at runTestWithContext (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:996:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1008:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at _runTestsForDescribeBlockOnce (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:1003:11)
    at _runTestsForDescribeBlock (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:824:5)
    at run (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:789:3)
    at runAndTransformResultsToJestFormat (/builds/shop/node_modules/jest-circus/build/jestAdapterInit.js:2300:21)
    at jestAdapter (/builds/shop/node_modules/jest-circus/build/runner.js:111:19)
    at runTestInternal (/builds/shop/node_modules/jest-runner/build/index.js:247:16)
    at runTest (/builds/shop/node_modules/jest-runner/build/index.js:315:7)</failure>
    </testcase>
    <testcase classname="cart converts currencies" name="cart converts currencies" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" fetches the stock" name=" fetches the stock" time="0.02">
      <failure>Error: read ECONNRESET
    at TCP.onStreamRead (node:internal/stream_base_commons:218:20)
    at TCP.callbackTrampoline (node:internal/async_hooks:130:17)</failure>
    </testcase>
  </testsuite>
</testsuites>