"""`refusalgate draft`: candidates for a team with no logs, from what describes its product."""
