"""Pictures and widgets of on-policy runs."""
