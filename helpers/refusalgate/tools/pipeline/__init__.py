"""`refusalgate init --ci`: a pipeline for GitHub Actions or GitLab, and what it installs."""
