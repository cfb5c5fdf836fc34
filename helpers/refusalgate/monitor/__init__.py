"""`refusalgate monitor`: refusal rates in live traffic."""
