"""What stands in for CUDA's headers and the C library's, which are never read."""

import re

# Integer typedefs, as 64-bit Linux has them.
INTEGER_TYPES = {
    "int8_t": "signed char",
    "int16_t": "short",
    "int32_t": "int",
    "int64_t": "long",
    "uint8_t": "unsigned char",
    "uint16_t": "unsigned short",
    "uint32_t": "unsigned int",
    "uint64_t": "unsigned long",
    "intptr_t": "long",
    "uintptr_t": "unsigned long",
    "ptrdiff_t": "long",
    "size_t": "unsigned long",
}
FOREIGN_TYPES = frozenset({*INTEGER_TYPES, "cudaStream_t", "cudaGraph_t", "libraryPropertyType"})

MACROS = (
    "__STDC__ 1",
    "__STDC_VERSION__ 201112L",
    "CUDAAPI",
    "CUDARTAPI",
    "CUDART_CB",
    "__host__",
    "__device__",
    "INT_MAX 2147483647",
    "INT_MIN (-2147483647 - 1)",
    "UINT_MAX 4294967295U",
    "INT32_MAX 2147483647",
    "INT32_MIN (-2147483647 - 1)",
    "UINT32_MAX 4294967295U",
    "INT64_MAX 9223372036854775807L",
    "INT64_MIN (-9223372036854775807L - 1)",
    "UINT64_MAX 18446744073709551615UL",
    "SIZE_MAX 18446744073709551615UL",
    "INT32_C(n) n",
    "UINT32_C(n) n##U",
    "INT64_C(n) n##L",
    "UINT64_C(n) n##UL",
)

# A toolkit's include folder has these beside cudnn.h, and 7.x includes one in quotes.
CUDA_HEADER = re.compile(r"(?!cudnn)(cu|nv|crt/|(builtin|device|driver|host|library|vector)_).*")
