"""The generator behind the `cudnn-gen` command."""

__version__ = "0.2.0"
