"""cuDNN operations on the arrays of any GPU framework."""
