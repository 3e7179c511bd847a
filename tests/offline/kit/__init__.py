"""What the offline tests are written with."""
