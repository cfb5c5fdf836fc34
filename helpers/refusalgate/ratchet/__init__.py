"""The ratchet file: reading it, accepting a run into it, and checking its changes."""
