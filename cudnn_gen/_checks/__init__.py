"""Checks shapes, types and parameters, and works out the results. All of it is pure."""
