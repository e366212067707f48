"""Names the hardware and the software of a run."""

import platform
from importlib import metadata


def set_up() -> str:
    import torch

    from cudnn_bindings import v9

    frontend = metadata.version("nvidia-cudnn-frontend")
    version = v9.get_version()
    release = f"{version // 10_000}.{version // 100 % 100}.{version % 100}"
    return (
        f"{torch.cuda.get_device_name()}, cuDNN {release}, PyTorch {torch.__version__}, "
        f"cudnn-frontend {frontend}, Python {platform.python_version()}"
    )
