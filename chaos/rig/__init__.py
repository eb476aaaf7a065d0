"""The servers and processes of one run. All are its own, and all end with it."""
