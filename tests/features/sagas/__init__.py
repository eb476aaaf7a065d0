"""The sagas that these tests run. Their steps follow the script in their input."""
