"""Chat models: providers, retries, caching and cost."""
