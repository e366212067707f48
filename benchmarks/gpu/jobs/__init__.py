"""Whole recurrent jobs, each in a new process, with `torch.nn` and with `cudnn_gen.torch`."""
