"""`python -m sagas_project.demo`: the whole shop on real servers, from one command."""
