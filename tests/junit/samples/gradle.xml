<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="shop.CartTest" tests="5" skipped="1" failures="3" errors="0" timestamp="2026-12-25T06:19:03.559Z" hostname="ci" time="0.111">
  <properties/>
  <testcase name="appliesDiscount()" classname="shop.CartTest" time="0.065">
    <failure message="org.opentest4j.AssertionFailedError: expected: &lt;9&gt; but was: &lt;10&gt;" type="org.opentest4j.AssertionFailedError">org.opentest4j.AssertionFailedError: expected: &lt;9&gt; but was: &lt;10&gt;
	at org.junit.jupiter.api.AssertionFailureBuilder.build(AssertionFailureBuilder.java:151)
	at org.junit.jupiter.api.AssertionFailureBuilder.buildAndThrow(AssertionFailureBuilder.java:132)
	at org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:150)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:145)
	at org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:531)
	at shop.CartTest.appliesDiscount(CartTest.java:16)
	at java.base/java.lang.reflect.Method.invoke(Method.java:565)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
</failure>
  </testcase>
  <testcase name="fetchesStock()" classname="shop.CartTest" time="0.008">
    <failure message="java.net.SocketException: Connection reset" type="java.net.SocketException">java.net.SocketException: Connection reset
	at shop.CartTest.fetchesStock(CartTest.java:20)
	at java.base/java.lang.reflect.Method.invoke(Method.java:565)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
</failure>
  </testcase>
  <testcase name="placesOrder()" classname="shop.CartTest" time="0.007">
    <failure message="java.net.ConnectException: Connection refused" type="java.net.ConnectException">java.net.ConnectException: Connection refused
	at shop.CartTest.placesOrder(CartTest.java:24)
	at java.base/java.lang.reflect.Method.invoke(Method.java:565)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1604)
</failure>
  </testcase>
  <testcase name="convertsCurrencies()" classname="shop.CartTest" time="0.0">
    <skipped/>
  </testcase>
  <testcase name="addsPrices()" classname="shop.CartTest" time="0.001"/>
  <system-out><![CDATA[connection reset, trying the mirror
]]></system-out>
  <system-err><![CDATA[]]></system-err>
</testsuite>
