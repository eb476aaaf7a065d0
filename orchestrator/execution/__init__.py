"""Claim, run, record: the one path by which steps are carried out."""
