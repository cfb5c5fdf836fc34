"""Runs the async reader and recorder on pages of Playwright's sync API, which tests own."""
