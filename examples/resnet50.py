"""Runs torchvision's ResNet-50 through cudnn-gen's operations alone, as one CUDA graph.

PyTorch only holds the arrays and folds batch norm into the weights. It downloads
torchvision's pretrained weights, unless it is given --weights or --seeded.
"""

import argparse
from typing import Any

import torch
import torchvision

import cudnn_gen as cg


class FoldedConv:
    """A convolution, with the batch norm after it folded into its weights and bias."""

    def __init__(
        self, conv: torch.nn.Conv2d, norm: torch.nn.BatchNorm2d, dtype: torch.dtype
    ) -> None:
        with torch.no_grad():
            factor = norm.weight / (norm.running_var + norm.eps).sqrt()
            weight = conv.weight * factor[:, None, None, None]
            self.weight = weight.to(dtype, memory_format=torch.channels_last)
            self.bias = (norm.bias - norm.running_mean * factor).to(dtype)
        self.settings = {"stride": conv.stride, "padding": conv.padding}

    def __call__(self, x: Any, residual: Any = None, activation: str | None = "relu") -> Any:
        return cg.conv(
            x, self.weight, self.bias, residual=residual, activation=activation, **self.settings
        )


class ResNet:
    def __init__(self, model: torchvision.models.ResNet, dtype: torch.dtype) -> None:
        self.stem = FoldedConv(model.conv1, model.bn1, dtype)
        self.blocks = [
            (
                FoldedConv(block.conv1, block.bn1, dtype),
                FoldedConv(block.conv2, block.bn2, dtype),
                FoldedConv(block.conv3, block.bn3, dtype),
                FoldedConv(*block.downsample, dtype) if block.downsample else None,
            )
            for stage in (model.layer1, model.layer2, model.layer3, model.layer4)
            for block in stage
        ]
        # The classifier is a 1x1 convolution.
        self.classifier = model.fc.weight.detach().to(dtype)[:, :, None, None]
        self.classifier_bias = model.fc.bias.detach().to(dtype)

    def __call__(self, images: torch.Tensor) -> torch.Tensor:
        x = cg.max_pool(self.stem(images), 3, stride=2, padding=1)
        for reduce, transform, expand, shortcut in self.blocks:
            residual = shortcut(x, activation=None) if shortcut else x
            x = expand(transform(reduce(x)), residual)
        return cg.conv(cg.avg_pool(x, x.shape[2:]), self.classifier, self.classifier_bias).flatten(
            1
        )


def seeded_resnet50() -> torchvision.models.ResNet:
    """Random weights, with the statistics of a random batch, so that every layer matters."""
    torch.manual_seed(0)
    model = torchvision.models.resnet50().cuda()
    with torch.no_grad():
        for name, norm in model.named_modules():
            if isinstance(norm, torch.nn.BatchNorm2d):
                norm.momentum = 1.0
                norm.weight.uniform_(*((0.05, 0.2) if name.endswith("bn3") else (0.5, 1.5)))
                norm.bias.normal_(0, 0.2)
        model(torch.randn(8, 3, 224, 224, device="cuda"))
    return model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--weights", metavar="FILE", help="a saved state dict")
    source.add_argument("--seeded", action="store_true", help="use random weights")
    arguments = parser.parse_args()
    if arguments.seeded:
        model = seeded_resnet50()
    else:
        model = torchvision.models.resnet50(weights=None if arguments.weights else "DEFAULT")
        if arguments.weights:
            model.load_state_dict(torch.load(arguments.weights, weights_only=True))
        model.cuda().eval()
    images = torch.randn(1, 3, 224, 224, device="cuda").to(
        torch.half, memory_format=torch.channels_last
    )

    network = ResNet(model, torch.half)
    logits = cg.capture(lambda: network(images))()
    with torch.no_grad():
        expected = model.double()(images.double())
    error = ((logits - expected).abs().max() / expected.abs().max()).item()
    print(f"float16 logits differ from torchvision's float64 ones by {error:.1e} of their range")
    if not error < 0.02:
        raise SystemExit("they do not match")


if __name__ == "__main__":
    main()
