"""What the generated `backend` modules are built from."""
