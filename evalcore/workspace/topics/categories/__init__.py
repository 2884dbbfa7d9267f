"""The team's own categories: their list, their labelled examples, and classifying logs."""
