"""Find out why a test is flaky, by changing one thing at a time around it."""
