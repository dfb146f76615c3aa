"""The file of a saved fit: a record of plain values, beside the draws."""
