"""What is happening now, as streams of events."""
