"""Takes a call to the back end that can run it."""
