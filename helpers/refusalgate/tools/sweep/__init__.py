"""`refusalgate sweep`: chooses a guardrail's threshold from its risk scores."""
