"""`python -m cudnn_codegen` is the `cudnn-gen` command."""

from ._cli import main

main()
