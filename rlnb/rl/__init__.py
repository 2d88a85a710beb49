"""The toolkit from which methods are built."""
