"""The one YAML file, a module per section."""
