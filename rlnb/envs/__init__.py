"""The batched environment interface and its adapters."""
