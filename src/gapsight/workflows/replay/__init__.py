"""A run's saved images, judged again by the same model or another."""
