"""What every run can show, and what all views are made of."""
