"""A2C, and the variants that its chapter switches on."""
