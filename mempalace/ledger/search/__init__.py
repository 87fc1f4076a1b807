"""The keyword index, the stored vectors and the filters of a search."""
