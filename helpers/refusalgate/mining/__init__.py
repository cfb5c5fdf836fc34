"""From logs to candidate prompts, and from reviewed candidates to the corpus."""
