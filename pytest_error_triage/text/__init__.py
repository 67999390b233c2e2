"""Text on its way out: phrases, masking of secrets, and fitting into a budget."""
