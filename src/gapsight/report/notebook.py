"""How results, checks and findings show themselves in a notebook."""
