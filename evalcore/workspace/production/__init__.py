"""Scoring logged answers, following their quality, and turning their failures into work."""
