"""Settings, the run folder and the checkpoint format."""
