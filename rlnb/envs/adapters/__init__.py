"""Other libraries' environments behind the batched interface, and ours behind theirs."""
