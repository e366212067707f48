"""A Griffe extension that fills in the arguments which the operations' docstrings share."""

from typing import Any

import griffe

from cudnn_gen._core.publishing import expanded


class SharedArguments(griffe.Extension):
    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if obj.docstring and obj.path.startswith("cudnn_gen."):
            obj.docstring.value = expanded(obj.docstring.value)
