"""ViZDoom's scenarios, and its engine."""
