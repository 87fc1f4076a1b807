"""Search by meaning: the models, embedding new drawers, and finding the nearest vectors."""
