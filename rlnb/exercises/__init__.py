"""The chapters' exercises. Each is a function to write, which is checked against rlnb's own."""
