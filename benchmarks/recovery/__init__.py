"""How soon work goes on after a lost message or a killed worker, with default settings."""
