"""One module or folder for each family of operations, with all that there is to it."""
