<?xml version="1.0" encoding="UTF-8"?>
<testsuite xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="https://maven.apache.org/surefire/maven-surefire-plugin/xsd/surefire-test-report-3.0.xsd" version="3.0" name="shop.CartTest" time="0.028" tests="3" errors="1" skipped="0" failures="1">
  <properties>
    <property name="java.specification.version" value="17"/>
    <property name="os.name" value="Linux"/>
    <property name="file.encoding" value="UTF-8"/>
  </properties>
  <testcase name="appliesDiscount" classname="shop.CartTest" time="0.037">
    <failure message="expected: &lt;9&gt; but was: &lt;10&gt;" type="org.opentest4j.AssertionFailedError"><![CDATA[org.opentest4j.AssertionFailedError: expected: <9> but was: <10>
	at org.junit.jupiter.api.AssertionFailureBuilder.build(AssertionFailureBuilder.java:151)
	at org.junit.jupiter.api.AssertionFailureBuilder.buildAndThrow(AssertionFailureBuilder.java:132)
	at org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:150)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:145)
	at org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:531)
	at shop.CartTest.appliesDiscount(CartTest.java:16)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></failure>
    <system-out><![CDATA[connection reset, trying the mirror
]]></system-out>
    <rerunFailure message="expected: &lt;9&gt; but was: &lt;10&gt;" type="org.opentest4j.AssertionFailedError">
      <stackTrace><![CDATA[org.opentest4j.AssertionFailedError: expected: <9> but was: <10>
	at org.junit.jupiter.api.AssertionFailureBuilder.build(AssertionFailureBuilder.java:151)
	at org.junit.jupiter.api.AssertionFailureBuilder.buildAndThrow(AssertionFailureBuilder.java:132)
	at org.junit.jupiter.api.AssertEquals.failNotEqual(AssertEquals.java:197)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:150)
	at org.junit.jupiter.api.AssertEquals.assertEquals(AssertEquals.java:145)
	at org.junit.jupiter.api.Assertions.assertEquals(Assertions.java:531)
	at shop.CartTest.appliesDiscount(CartTest.java:16)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></stackTrace>
      <system-out><![CDATA[connection reset, trying the mirror
]]></system-out>
    </rerunFailure>
  </testcase>
  <testcase name="fetchesStock" classname="shop.CartTest" time="0.005">
    <flakyError message="Connection reset" type="java.net.SocketException">
      <stackTrace><![CDATA[java.net.SocketException: Connection reset
	at shop.CartTest.fetchesStock(CartTest.java:20)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></stackTrace>
    </flakyError>
  </testcase>
  <testcase name="placesOrder" classname="shop.CartTest" time="0.006">
    <error message="Connection refused" type="java.net.ConnectException"><![CDATA[java.net.ConnectException: Connection refused
	at shop.CartTest.placesOrder(CartTest.java:24)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></error>
    <rerunError message="Connection refused" type="java.net.ConnectException">
      <stackTrace><![CDATA[java.net.ConnectException: Connection refused
	at shop.CartTest.placesOrder(CartTest.java:24)
	at java.base/java.lang.reflect.Method.invoke(Method.java:569)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
	at java.base/java.util.ArrayList.forEach(ArrayList.java:1511)
]]></stackTrace>
    </rerunError>
  </testcase>
  <testcase name="convertsCurrencies" classname="shop.CartTest" time="0.0">
    <skipped message="public void shop.CartTest.convertsCurrencies() is @Disabled"/>
  </testcase>
  <testcase name="addsPrices" classname="shop.CartTest" time="0.002"/>
</testsuite>