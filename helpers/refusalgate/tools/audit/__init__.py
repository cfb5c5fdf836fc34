"""`refusalgate audit`: measures the classifier against the user's own labels."""
