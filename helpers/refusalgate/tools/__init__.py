"""Commands built on the rest of the package, and needed by none of it."""
