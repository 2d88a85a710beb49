"""Pictures and widgets of action values."""
