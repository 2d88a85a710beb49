"""Our own tasks, which step many worlds at once."""
