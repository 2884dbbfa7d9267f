"""Chat models, and the local models for embeddings, entailment and names."""
