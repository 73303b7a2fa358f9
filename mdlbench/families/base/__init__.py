"""What all families share. Start with `family.py`, which lists everything that a family must do."""
