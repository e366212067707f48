"""Turns a problem into cuDNN calls on addresses that are filled in later."""
