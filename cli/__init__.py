"""Commands, progress and messages. Each command imports what it needs when it runs."""
