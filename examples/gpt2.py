"""Continues a text with GPT-2, on CuPy arrays and with no PyTorch, and prints its tokens a second.

    pip install cupy-cuda13x huggingface_hub safetensors tokenizers
    python examples/gpt2.py "The tallest mountain in the world is"

Keys and values go into a cache of a fixed size, whose length lies on the GPU. So every step has the
same shapes and addresses, and is replayed as one CUDA graph.
"""

import argparse
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import cupy as cp

import cudnn_gen as cg


class GPT2:
    """It holds one sequence. The weights have the names of the published checkpoint."""

    def __init__(self, config: Mapping[str, Any], weights: Mapping[str, Any], dtype: str) -> None:
        self.heads, self.eps = config["n_head"], config["layer_norm_epsilon"]
        self.weights = {
            name.removeprefix("transformer."): cp.asarray(values.astype(dtype))
            for name, values in weights.items()
            if not name.endswith(".attn.bias")  # a stored causal mask
        }
        self.room, self.width = self.weights["wpe.weight"].shape
        self.caches = cp.empty((config["n_layer"], self.room, 2 * self.width), dtype)
        self.length = cp.zeros(1, "int32")

    def __call__(self, tokens: cp.ndarray) -> cp.ndarray:
        """Append the tokens to the sequence, and give the logits that follow each."""
        positions = self.length + cp.arange(len(tokens), dtype="int32")
        self.length += len(tokens)
        x = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][positions]
        for layer, cache in enumerate(self.caches):
            x = self._block(f"h.{layer}", x, cache, positions)
        return cg.matmul(self._norm("ln_f", x), self.weights["wte.weight"].T)

    def _block(self, name: str, x: cp.ndarray, cache: cp.ndarray, positions: cp.ndarray) -> Any:
        qkv = self._linear(f"{name}.attn.c_attn", self._norm(f"{name}.ln_1", x))
        cache[positions] = qkv[:, self.width :]
        q, k, v = map(self._by_head, (qkv[:, : self.width], *cp.split(cache, 2, axis=1)))
        y = cg.attention(q, k, v, causal="bottom_right", kv_lengths=self.length)
        x = self._linear(f"{name}.attn.c_proj", y[0].swapaxes(0, 1).reshape(x.shape), residual=x)
        y = self._linear(f"{name}.mlp.c_fc", self._norm(f"{name}.ln_2", x), activation="gelu_tanh")
        return self._linear(f"{name}.mlp.c_proj", y, residual=x)

    def _by_head(self, x: cp.ndarray) -> cp.ndarray:
        return x.reshape(1, len(x), self.heads, -1).swapaxes(1, 2)

    def _linear(self, name: str, x: cp.ndarray, **more: Any) -> cp.ndarray:
        return cg.matmul(x, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], **more)

    def _norm(self, name: str, x: cp.ndarray) -> cp.ndarray:
        scale, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return cg.layer_norm(x, scale, bias, eps=self.eps)


def generate(model: GPT2, prompt: Sequence[int], count: int) -> tuple[list[int], float]:
    """The likeliest token, `count` times over, and how many a second came after the first two."""
    if not prompt or not 3 <= count <= model.room - len(prompt):
        raise ValueError(
            f"the prompt needs a token, at least 3 must follow, and all must fit in {model.room}"
        )
    text = cp.asarray([*prompt, *[0] * count], "int32")
    model.length[:] = 0

    def append(tokens: cp.ndarray) -> None:
        text[model.length] = model(tokens)[-1:].argmax(axis=1)

    append(text[: len(prompt)])
    step = cg.capture(lambda: append(text[model.length]))  # its warm-up gives the second token
    cp.cuda.get_current_stream().synchronize()
    began = time.perf_counter()
    for _ in range(count - 2):
        step()
    tokens = text[len(prompt) :].tolist()
    return tokens, (count - 2) / (time.perf_counter() - began)


def main() -> None:
    from huggingface_hub import snapshot_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("prompt", nargs="?", default="The tallest mountain in the world is")
    parser.add_argument("--model", default="openai-community/gpt2", help="on the hub, or a folder")
    parser.add_argument("--tokens", type=int, default=200)
    parser.add_argument("--dtype", choices=("float16", "float32"), default="float16")
    given = parser.parse_args()

    files = ["config.json", "model.safetensors", "tokenizer.json"]
    if not (folder := Path(given.model)).is_dir():
        folder = Path(snapshot_download(given.model, allow_patterns=files))
    config, weights, vocabulary = (folder / each for each in files)
    tokenizer = Tokenizer.from_file(str(vocabulary))
    model = GPT2(json.loads(config.read_bytes()), load_file(weights), given.dtype)
    try:
        tokens, rate = generate(model, tokenizer.encode(given.prompt).ids, given.tokens)
    except ValueError as error:
        parser.error(str(error))
    print(f"{given.prompt}{tokenizer.decode(tokens)}\n\n{rate:.0f} tokens a second")


if __name__ == "__main__":
    main()
