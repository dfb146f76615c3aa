"""Anyone's draws, from memory or from files."""
