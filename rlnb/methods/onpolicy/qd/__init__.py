"""Quality diversity: agents, and the archive that they share."""
