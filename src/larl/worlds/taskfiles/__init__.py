"""Tasks described in TOML."""
