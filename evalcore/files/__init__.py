"""File formats: tables, golden files, baselines, manifests and other tools' cases."""
