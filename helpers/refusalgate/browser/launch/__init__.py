"""Finds, installs and runs browsers, and opens tabs on the target site."""
