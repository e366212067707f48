"""`fuse`: traces a function, and runs it as few backend graphs."""
