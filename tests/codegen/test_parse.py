"""The parser on small invented headers."""

import codecs
from dataclasses import replace

import pytest

from cudnn_codegen._errors import CodegenError, Location
from cudnn_codegen._model import CType, Field, Parameter, Record, Signature, Version
from cudnn_codegen._model.names import UNSUPPORTED_TYPE
from cudnn_codegen._parse import limits, parse_header

VERSION = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 99\n#define CUDNN_PATCHLEVEL 1\n"
MARKS = "#define CUDNN_DEPRECATED\n#define CUDNN_DEPRECATED_ENUM\n"


@pytest.fixture
def parse(tmp_path):
    def run(text, **others):
        for name, content in others.items():
            (tmp_path / f"{name}.h").write_text(content, "utf-8")
        (tmp_path / "cudnn.h").write_text(f"{text}\n{VERSION}", "utf-8")
        return parse_header(tmp_path / "cudnn.h")

    return run


def names(declarations):
    return [each.name for each in declarations]


def deprecated(declarations):
    return [each.name for each in declarations if each.deprecated]


def macros(api):
    return {each.name: each.value for each in api.macros[:-3]}


def test_signatures(parse):
    api = parse("""
        const char *f(void);
        long unsigned int g(const int a[], int b[2][3], void *const *c, signed, unsigned d, ...);
        void h(int n, float x[n], void each(int), long long int *restrict y);
    """)
    assert api.version == Version(9, 99, 1)
    assert [each.signature.declare(each.name) for each in api.functions] == [
        "const char *f(void)",
        "unsigned long g(const int a[], int b[2][3], void **c, int, unsigned int d, ...)",
        "void h(int n, float x[], void (*each)(int), long long *y)",
    ]


def test_enumerators_may_be_implicit_negative_aliases_or_suffixed(parse):
    api = parse("""
        #define CODE(a, b) ((kind_t)((a) + (b)))
        typedef enum { A, B, C = -4, D, E = B, F = 1U, G = 1U << 31, Mixed_2D, } kind_t;
        enum tagged { H = CODE(1000, 2) };
        enum { I = 'a' };
        enum { J };
    """)
    assert [(e.name, e.tag) for e in api.enums] == [
        ("kind_t", None),
        ("enum tagged", "tagged"),
        ("", None),
        ("", None),
    ]
    values = [each.value for enum in api.enums for each in enum.enumerators]
    assert values == [0, 1, -4, -3, 1, 1, 2**31, 2**31 + 1, 1002, 97, 0]


def test_kinds_of_typedef(parse):
    api = parse("""
        struct context;
        typedef struct context *handle_t;
        typedef void *backend_t;
        typedef struct tag tag_t;
        typedef unsigned mode_t;
        typedef struct late *late_pointer_t;
        struct late { int x; };
        typedef struct { int y; } pair_t, *pair_pointer_t;
        typedef void (*callback_t)(const char *message);
    """)
    assert [(h.name, h.target) for h in api.handles] == [
        ("handle_t", "struct context"),
        ("backend_t", "void"),
    ]
    assert {each.name: each.type.declare() for each in api.typedefs} == {
        "tag_t": "struct tag",
        "mode_t": "unsigned int",
        "late_pointer_t": "struct late *",
        "pair_pointer_t": "pair_t *",
    }
    assert names(api.records) == ["struct late", "pair_t"]
    message = Parameter("message", CType("char", const=True, pointers=1))
    assert [each.signature for each in api.callbacks] == [Signature(CType("void"), (message,))]


def test_a_struct_holding_a_union(parse):
    (record,) = parse("""
        #define N 2
        typedef struct outer {
            union Inner { int a; float b; } u;
            struct { char c; };
            unsigned flag : 1, : 3;
            int reserved[N + 1];
        } outer_t;
    """).records
    members = (Field("a", CType("int")), Field("b", CType("float")))
    assert record.fields[0].type.inline == Record(
        name="", fields=members, is_union=True, tag="Inner"
    )
    assert record.body() == (
        "struct outer { union Inner { int a; float b; } u; struct { char c; }; "
        "unsigned int flag : 1; unsigned int : 3; int reserved[3]; }"
    )


def test_deprecation(parse):
    api = parse(
        MARKS
        + """
        typedef enum { A CUDNN_DEPRECATED_ENUM = 1, B, C CUDNN_DEPRECATED_ENUM } kept_t;
        typedef enum { D } old_t CUDNN_DEPRECATED;
        typedef struct s *old_handle_t CUDNN_DEPRECATED, *handle_t;
        typedef struct { int x CUDNN_DEPRECATED; } record_t;
        CUDNN_DEPRECATED int a(void), b(void);
        int c(int x CUDNN_DEPRECATED);
        int d(void) __attribute__((deprecated("use c()")));
        __declspec(deprecated) int e(void);
        [[deprecated]] int f(void);
        int g(void);
        CUDNN_DEPRECATED int g(void);
    """
    )
    assert deprecated(api.enums) == ["old_t"]
    assert deprecated(api.enums[0].enumerators + api.enums[1].enumerators) == ["A", "C"]
    assert deprecated(api.handles + api.records) == ["old_handle_t"]
    assert deprecated(api.functions) == ["a", "b", "d", "e", "f", "g"]


def test_macros(parse):
    api = parse(
        "#ifndef GUARD\n#define GUARD\n"
        + MARKS
        + """
        #define CUDNNWINAPI
        #define CUDNN_EXPORT __attribute__((visibility("default")))
        #define CUDNN_NOTHING
        #define CUDNN_HAS_FEATURE
        #define SMALL 1e-5 /* a comment
                              of two lines */ * 1
        #define BIT (1U << LEVEL)
        #define ALL (~0ULL)
        #define WIDE UINT64_C(1) << 40
        #define TEXT "/* 1 */"
        #define CIRCLE CIRCLE
        #define BROKEN (1 / 0)
        #define NO_HANDLE ((void *)0)
        #define GONE 1
        #undef GONE
        #define HALF(x) ((x) / 2)
        #define NONE() 4
        enum { LEVEL = 3 };
        CUDNN_NOTHING CUDNN_EXPORT int CUDNNWINAPI f(void);
        #endif
    """
    )
    without_value = ["CUDNN_HAS_FEATURE", "TEXT", "CIRCLE", "BROKEN", "NO_HANDLE", "HALF", "NONE"]
    numbers = {"SMALL": 1e-5, "BIT": 8, "ALL": 2**64 - 1, "WIDE": 2**40}
    assert macros(api) == numbers | dict.fromkeys(without_value)
    assert {m.name: m.parameters for m in api.macros if m.parameters is not None} == {
        "HALF": ("x",),
        "NONE": (),
    }


def test_conditions(parse):
    api = parse("""
        #if defined __cplusplus || __has_attribute(foo) || UNKNOWN
        #error not taken
        #elif 1ULL << 40 && -1 > 0U && defined(__STDC__)
        int taken(void);
        #else
        it's not C
        #endif
    """)
    assert names(api.functions) == ["taken"]


def test_locations_are_true_lines_of_bare_names(parse):
    api = parse(
        '/* é\n\n*/\n#define A \\\n 1\n#include "cudnn_ops.h"\n// x \\\n y\nint\nafter(void);',
        cudnn_ops="#pragma once\n\ntypedef enum {\n  X, /* \n */ Y\n} e_t;\n",
    )
    assert api.macros[0].location == Location("cudnn.h", 4)
    assert api.functions[0].location == Location("cudnn.h", 10)
    assert api.enums[0].location == Location("cudnn_ops.h", 6)
    assert [each.location.line for each in api.enums[0].enumerators] == [4, 5]


def test_cuda_headers_are_never_read_and_their_types_stay_foreign(parse):
    api = parse(
        """
        #include "driver_types.h"
        #include <cuda_runtime.h>
        #include <not_invented_yet.h>
        #ifndef __LIBRARY_TYPES_H__
        typedef enum libraryPropertyType_t { MAJOR_VERSION } libraryPropertyType;
        #endif
        typedef struct { cudaEvent_t done; const dim3 *grid; } job_t;
        typedef CUresult (*hook_t)(CUstream, int);
        cudaError_t f(libraryPropertyType t, cudaStream_t s, const cudaNew_t *n, uint8_t, __half);
        """,
        driver_types="#error read",
        cuda_runtime="#error read",
    )
    assert not (api.enums or api.typedefs or api.handles)
    assert api.records[0].body() == "struct { cudaEvent_t done; const dim3 *grid; }"
    assert api.callbacks[0].signature.declare("h") == "CUresult h(CUstream, int)"
    assert api.functions[0].signature.declare("f") == (
        "cudaError_t f(libraryPropertyType t, cudaStream_t s, const cudaNew_t *n, uint8_t, __half)"
    )


def test_what_is_not_api_is_skipped(parse):
    api = parse("""
        #pragma warning(push)
        extern "C" {
        static inline int helper(newType x) { if (x) { return x->y++ @ 1; } return 0; }
        static int hidden(void);
        _Static_assert(sizeof(int) == 4, "int");
        static const int constant = 3;;
        __attribute__((warn_unused_result)) extern int __cdecl f(int *__restrict__ p);
        }
    """)
    assert [each.signature.declare(each.name) for each in api.functions] == ["int f(int *p)"]


def test_what_the_model_cannot_state_is_left_undeclared(parse):
    api = parse("""
        typedef struct __attribute__((packed)) { char c; int i; } packed_t;
        int f(packed_t *p, int (*rows)[3]);
    """)
    assert not api.records
    types = [each.type.name for each in api.functions[0].signature.parameters]
    assert types == ["packed_t", UNSUPPORTED_TYPE]


@pytest.mark.parametrize("top", ["cudnn_v9.h", "cudnn.h"])
def test_an_install_with_only_suffixed_headers(tmp_path, top):
    (tmp_path / top).write_text('#include "cudnn_version.h"\n#include <cudnn_ops.h>\n')
    (tmp_path / "cudnn_version_v9.h").write_text(VERSION)
    (tmp_path / "cudnn_ops_v9.h").write_text("int f(void);")
    assert names(parse_header(tmp_path / top).functions) == ["f"]


def test_a_suffixed_header_keeps_to_its_own_major(tmp_path):
    (tmp_path / "cudnn_v9.h").write_text('#include "cudnn_version.h"\n')
    (tmp_path / "cudnn_version_v9.h").write_text(VERSION)
    (tmp_path / "cudnn_version.h").write_text(VERSION.replace("MAJOR 9", "MAJOR 8"))
    assert parse_header(tmp_path / "cudnn_v9.h").version.major == 9


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.encode("latin-1"),
    ],
    ids=["crlf", "bom", "utf-16", "utf-16 with no mark", "latin-1"],
)
def test_headers_as_people_save_them(tmp_path, parse, save):
    text = "#define A \\\n 2 /* ± é \x85 \f */\nint f(int a[A]);"
    clean = parse(text)
    folder = tmp_path / "mes en-têtes [1]"
    folder.mkdir()
    (folder / "cudnn.h").write_bytes(save('#include "cudnn_ops.h"\n' + VERSION))
    (folder / "cudnn_ops.h").write_bytes(save(text))
    api = parse_header(folder / "cudnn.h")
    assert [each.name for each in api.headers] == ["cudnn.h", "cudnn_ops.h"]
    assert replace(api, headers=clean.headers) == clean
    assert api.functions[0].location.line == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('#include "cudnn_gone.h"', "cannot find cudnn_gone.h"),
        (f'#include "cudnn{"x" * 5000}.h"', "cannot find cudnnx"),
        ("#include cudnn.h", "#include needs"),
        ("#error mixed releases", "mixed releases"),
        ("#defin X", "unknown directive"),
        ("#define", "malformed"),
        ("#define 1 2", "needs a name"),
        ("#if 1", "Unterminated"),
        ("#endif", "Misplaced"),
        ("#if 1 +\n#endif", "cannot evaluate"),
        ("#if 1 << 99999999999\n#endif", "shift is out of range"),
        ("#pragma pack(1)", "layouts"),
        ("/* open", "comment has no end"),
        ("int f(int a,, int b);", "syntax error"),
        ("int f(void) int g(void);", "syntax error"),
        ("int f(void)(void);", "syntax error"),
        ("int f$(void);", "syntax error"),
        ("int café(void);", "syntax error"),
        ("long char f(void);", "syntax error"),
        ("int f(int a", "has no end"),
        ("int f(cudnnTypo_t a);", "cudnnTypo_t is not declared"),
        ("int f(int a, int a);", "a is declared twice"),
        ("int f(int); int f(float);", "declared differently"),
        ("enum { A }; enum { A };", "A is declared twice"),
        ("enum { A = B };", "B is not a known constant"),
        ("enum { A = 1.5 };", "not an integer"),
        ("struct s { int a[-1]; };", "negative"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_name_the_file_and_line(parse, text, message):
    with pytest.raises(CodegenError, match=rf"^cudnn_ops\.h:3: .*{message}"):
        parse('#include "cudnn_ops.h"', cudnn_ops=f"/* one\n two */\n{text}\n")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a cuDNN header"),
        (b"class Other { public: Other(); };", "not a cuDNN header"),
        (b"\x7fELF\0\0\0\0", "not a text file"),
        (VERSION.replace("99", '"x"').encode(), "CUDNN_MINOR must be a whole number"),
    ],
)
def test_a_file_that_is_not_a_cudnn_header(tmp_path, content, message):
    (tmp_path / "cudnn.h").write_bytes(content)
    with pytest.raises(CodegenError, match=rf"cudnn\.h:\d+: .*{message}"):
        parse_header(tmp_path / "cudnn.h")


def chain(body, length):
    """Macros M0 to M<length>, each made from the one before."""
    steps = [f"#define M{n + 1} {body.replace('@', f'M{n}')}\n" for n in range(length)]
    return "".join(["#define M0 1\n", *steps, f"enum {{ A = M{length} }};"])


PAST_A_LIMIT = {
    "larger than the limit": lambda: " " * limits.HEADER_BYTES,
    "amount of code": lambda: ";" * limits.CODE_CHARACTERS,
    "depth of includes": lambda: '#include "cudnn.h"',
    "number of includes": lambda: '#include "cudnn_ops.h"\n' * limits.INCLUDES,
    "depth of macro expansion": lambda: chain("@", limits.MACRO_DEPTH),
    "a macro's expansion": lambda: chain("(@ + @)", 40),
    "a macro's length": lambda: "#define A " + "1+" * limits.MACRO_CHARACTERS,
    "macro expansion in": lambda: f"#define A {'x' * 4000}\n" + "A;" * 200,
    "a declaration's length": lambda: "#define A\n" + "A\n" * limits.RUN_TOKENS,
    "a line's length": lambda: "; " * limits.RUN_TOKENS,
    "depth of nesting": lambda: f"enum {{ A = {'(' * 5000}1{')' * 5000} }};",
    "nesting is past": lambda: f"int f(int {'*' * 100}p);",
    "nests too deeply": lambda: f"enum {{ A = {'1+' * 5000}1 }};",
    "expansion in characters": lambda: (
        "#define J(a) a##a\n#define K(a) J(a)\n" + "K(" * 25 + "x" + ")" * 25
    ),
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_limits(parse, message):
    with pytest.raises(CodegenError, match=message):
        parse(PAST_A_LIMIT[message](), cudnn_ops="")
