"""Turns a checked problem into cuDNN calls on symbolic addresses. Nothing here launches."""
