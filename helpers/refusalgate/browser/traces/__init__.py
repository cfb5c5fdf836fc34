"""Records, scrubs and opens Playwright traces."""
