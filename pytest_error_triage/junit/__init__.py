"""Read, write and merge JUnit files. Nothing else knows the format."""
