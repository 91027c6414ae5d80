"""Task queues with nothing on top, doing tasks that do nothing."""
