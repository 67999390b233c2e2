"""Give a test further attempts, or record those that another plugin gives it."""
