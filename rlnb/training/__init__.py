"""The one driver that trains every method, and `load` for what it leaves."""
