"""Discovery: one shortcuts check, and the suite that tests for what it found."""
