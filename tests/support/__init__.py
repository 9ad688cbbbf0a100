"""Small models and data that several test folders share."""
