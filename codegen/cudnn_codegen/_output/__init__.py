"""The output folder: which files in it are the generator's, and how they are replaced."""
