"""What the engine tells the outside world, after it has committed."""
