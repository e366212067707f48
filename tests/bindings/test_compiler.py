"""A C compiler, given the real headers, agrees with the bindings and with cffi.

The names to compare come from the compiler's own output, so a declaration that our parser drops
fails here too.
"""

import dataclasses
import enum
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.bindings.support import header, in_c, wrappers

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")

FUNCTION_COUNTS = {"7.6.5": 231, "8.9.7": 264, "9.29.0": 243}
CUDA_HEADERS = ("cuda_runtime.h", "cuda_runtime_api.h", "driver_types.h", "library_types.h")
CUDA_STUB = """
#ifndef CUDA_STUB
#define CUDA_STUB
#define __LIBRARY_TYPES_H__
#include <stddef.h>
#include <stdint.h>
typedef struct CUstream_st *cudaStream_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef enum { MAJOR_VERSION, MINOR_VERSION, PATCH_LEVEL } libraryPropertyType;
#endif
"""
# Each macro's body is a number, or arithmetic on numbers and cuDNN's own names.
NUMERIC = re.compile(r"#define (CUDNN_\w+) ((?:CUDNN_\w+|\d[\w.-]*|[ ()<*+|])+)$", re.M)


class Compiler:
    def __init__(self, cudnn_h, folder):
        self.cudnn_h, self.folder = cudnn_h, folder
        for name in CUDA_HEADERS:
            (folder / name).write_text(CUDA_STUB)
        self.text = self.gcc("", "-E", "-P")

    def gcc(self, source, *options):
        path = self.folder / "probe.c"
        path.write_text(f'#include "{self.cudnn_h}"\n{source}')
        command = ["gcc", "-w", f"-I{self.folder}", *options, path]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def evaluate(self, expressions):
        """The value of each C expression. A double holds all of cuDNN's numbers exactly."""
        expressions = list(expressions)
        prints = "".join(f'printf("%a\\n", (double)({each}));\n' for each in expressions)
        program = self.folder / "probe"
        self.gcc(f"#include <stdio.h>\nint main(void) {{\n{prints}}}", "-o", program)
        lines = subprocess.run([program], capture_output=True, text=True, check=True).stdout
        return dict(zip(expressions, map(float.fromhex, lines.split()), strict=True))

    def enums(self):
        """The enumerators of each enum."""
        bodies = re.findall(r"\benum\b[^{};()]*\{([^}]*)\}\s*(cudnn\w+)", self.text)
        return {name: re.findall(r"(?:^|,)\s*(\w+)", body) for body, name in bodies}

    def structs(self):
        """The fields of each struct. A nested union counts as one."""
        flat = re.sub(r"\bunion\b[^{};]*\{[^}]*\}", "int", self.text)
        bodies = re.findall(r"\bstruct\b[^{};()]*\{([^}]*)\}\s*(cudnn\w+)", flat)
        return {name: re.findall(r"(\w+)(?:\[\w+\])?\s*;", body) for body, name in bodies}

    def functions(self):
        return set(re.findall(r"\b(cudnn\w+)\s*\((?!\s*\*)", self.text))


@pytest.fixture(scope="module")
def compiler(bindings, tmp_path_factory):
    return Compiler(header(bindings.CUDNN_MAJOR), tmp_path_factory.mktemp("gcc"))


def enum_classes(bindings):
    classes = (each for each in vars(bindings).values() if isinstance(each, enum.EnumMeta))
    return {in_c(each): each for each in classes}


def test_enumerators(bindings, compiler):
    enums, classes = compiler.enums(), enum_classes(bindings)
    expected = compiler.evaluate(name for names in enums.values() for name in names)
    assert len(expected) > 200
    assert {name: getattr(bindings, name) for name in expected} == expected
    assert {name: bindings.ffi.integer_const(name) for name in expected} == expected
    for c_name, names in enums.items():
        members = [each for name in names if type(each := getattr(bindings, name)) is not int]
        assert {type(each) for each in members} == {classes[c_name]}
        assert set(members) == set(classes[c_name])


def test_only_count_sentinels_are_not_members(bindings, compiler):
    for names in compiler.enums().values():
        plain = [name for name in names if type(getattr(bindings, name)) is int]
        counts = [name for name in names if re.search(r"(ALGO|TYPE|MODES)_COUNTS?$", name)]
        assert plain == counts


def test_numeric_macros(bindings, compiler):
    names = [name for name, _ in NUMERIC.findall(compiler.gcc("", "-E", "-dM"))]
    expected = compiler.evaluate(names)
    assert {"CUDNN_VERSION", "CUDNN_LRN_MIN_K", "CUDNN_SEV_INFO_EN"} <= expected.keys()
    assert {name: getattr(bindings, name) for name in names} == expected
    whole = {name: expected[name] for name in names if isinstance(getattr(bindings, name), int)}
    assert {name: bindings.ffi.integer_const(name) for name in whole} == whole


def test_sizes_and_offsets(bindings, compiler):
    ffi, structs = bindings.ffi, compiler.structs()
    ours = {f"sizeof({name})": ffi.sizeof(name) for name in [*structs, *compiler.enums()]}
    for name, fields in structs.items():
        ours[f"_Alignof({name})"] = ffi.alignof(name)
        for field in fields:
            ours[f"offsetof({name}, {field})"] = ffi.offsetof(name, field)
            kind = dict(ffi.typeof(name).fields)[field].type
            ours[f"sizeof((({name} *)0)->{field})"] = ffi.sizeof(kind)
    assert compiler.evaluate(ours) == ours
    exported = (getattr(bindings, name) for name in bindings.__all__)
    records = filter(dataclasses.is_dataclass, exported)
    assert {each._c_type for each in records} == structs.keys()


def test_prototypes(bindings, compiler):
    """C takes a second declaration of a function only if it has the type of the first."""
    cdef = Path(bindings.__file__).with_name("cudnn.cdef").read_text()
    prototypes = re.findall(r"^(?!typedef)(\w[^(\n]*?\b(cudnn\w+)\(.*\);)$", cdef, re.M)
    assert {name for _, name in prototypes} == compiler.functions()
    # libffi passes no union by value, so this struct travels as the int that it is as large as.
    source = "\n".join(text for text, _ in prototypes)
    if "int algorithm)" in source:
        source = source.replace("int algorithm)", "cudnnAlgorithm_t algorithm)")
        source += '_Static_assert(sizeof(cudnnAlgorithm_t) == sizeof(int), "");'
    compiler.gcc(source, "-fsyntax-only")
    with pytest.raises(AssertionError, match="conflicting types"):
        compiler.gcc("int cudnnGetVersion(void);", "-fsyntax-only")


def test_every_function_has_a_wrapper(bindings, compiler):
    declared = compiler.functions()
    assert wrappers(bindings).keys() == declared
    assert len(declared) == FUNCTION_COUNTS.get(bindings.RELEASE, len(declared))
