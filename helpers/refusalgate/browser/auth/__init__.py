"""Signs the test accounts in, and keeps their logins."""
