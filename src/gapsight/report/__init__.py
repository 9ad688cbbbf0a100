"""Results for people to read: `report.html` and the terminal."""
