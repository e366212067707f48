"""Activations, and their gradients."""
