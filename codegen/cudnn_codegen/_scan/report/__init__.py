"""Lays a scan out: as text, JSON, SARIF, or annotations for GitHub Actions."""
