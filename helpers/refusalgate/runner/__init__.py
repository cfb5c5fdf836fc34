"""Plans a run, asks its prompts and stores the replies. Knows no pytest."""
