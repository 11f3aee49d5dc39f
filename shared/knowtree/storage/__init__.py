"""Where evidence, the catalog and artifacts are kept."""
