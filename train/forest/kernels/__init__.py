"""The compiled loops. They allocate nothing large and hold no Python objects, so threads can run them at once."""
