"""Layer, RMS, instance and group norm, and their gradients."""
