"""The judge, the writer and the namer: choosing their models, and testing them."""
