"""Convolution in one to three dimensions, and its gradients."""
