class ServiceError(RuntimeError):
    """A program could not be found, installed, started or reached. The message is for a person."""
