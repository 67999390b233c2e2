"""Turn the results of runs into causes and cards, and put them into the store."""
