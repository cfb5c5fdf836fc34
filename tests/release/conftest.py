# Samples of earlier releases hold specs of their own.
collect_ignore_glob = ["version_*"]
