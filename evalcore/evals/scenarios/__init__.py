"""Testing whole conversations, in which a simulated user talks to the target."""
