"""What users call: saga classes and runs."""
