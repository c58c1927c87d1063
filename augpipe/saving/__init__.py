"""Pipelines as JSON, as configuration and as YAML."""
