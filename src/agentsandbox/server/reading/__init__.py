"""Reading runs for the API, off the event loop and without replaying a journal twice."""
