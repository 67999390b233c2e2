"""Read and edit Python source without running it. Every fixer builds on these modules."""
