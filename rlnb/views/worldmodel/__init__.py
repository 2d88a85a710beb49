"""Pictures and widgets of world models."""
