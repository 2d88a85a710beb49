"""A notebook's settings, executing it, and its report."""
