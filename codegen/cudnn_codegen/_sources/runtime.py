"""The bindings' own search for cuDNN, run from its source in `templates/runtime`.

The generator must work while `cudnn_bindings` is missing or broken, so it does not import that.
"""

from importlib import import_module

from .._templates import templates_folder

# This makes the module a package, which the loader's child processes can import by name too.
__path__ = [str(templates_folder() / "runtime")]

LibraryError = import_module(f"{__name__}.errors").LibraryError
candidates = import_module(f"{__name__}.loader.candidates")
choosing = import_module(f"{__name__}.loader.choosing")
folders = import_module(f"{__name__}.loader.folders")
install = import_module(f"{__name__}.loader.install")
names = import_module(f"{__name__}.loader.names")
