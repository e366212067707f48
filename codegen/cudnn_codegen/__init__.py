"""The generator behind the `cudnn-gen` command."""
