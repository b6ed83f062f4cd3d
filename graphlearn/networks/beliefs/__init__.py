"""What a network implements, and the held-out questions that calibrate it."""
