"""A header speaks only for the files that include it."""

import random
import re
import shutil
import subprocess

import pytest

from tests.codegen.scan_support import check, scan, spans

USE = "#if USE_DNN\nGONE(); // {}\n#endif\n"


@pytest.mark.parametrize(
    ("definition", "condition"),
    [
        ("#define USE_DNN 0", "USE_DNN"),
        ("#define CPU_ONLY", "!defined(CPU_ONLY)"),
        ("#undef USE_DNN", "defined(USE_DNN)"),
    ],
)
def test_another_programs_switch_hides_nothing(tmp_path, definition, condition):
    source = f'#include "config.h"\n#if {condition}\nGONE(); // {{}}\n#endif\n'
    files = {
        "mobile/config.h": definition,
        "mobile/a.c": source.format(""),
        "server/config.h": "",
        "server/a.c": source.format("BREAKS"),
        "tools/a.c": "// " + source.format("BREAKS"),
        "web/a.c": source.format("").replace("config.h", "../mobile/config.h"),
    }
    check(tmp_path, files)


def test_a_header_has_the_switches_of_all_its_sources(tmp_path):
    files = {
        "include/net/config.h": "#define USE_DNN 0",
        "include/net/base.h": '#include "config.h"\n#include "base.h"',
        "off.h": USE.format(""),
        "either.h": USE.format("BREAKS"),
        "a.c": '#include <net/base.h>\n#include "off.h"\n#include "either.h"',
        "b.c": '#define USE_DNN 1\n#include "either.h"',
    }
    check(tmp_path, files)


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
@pytest.mark.parametrize("seed", range(4))
def test_the_findings_are_the_sources_that_gcc_can_switch_on(tmp_path, seed):
    rng = random.Random(seed)
    headers = [f"{folder}/{name}.h" for folder in "xy" for name in "abcd"]

    def includes(count):
        names = (rng.choice([f"../{each}", each[2:]]) for each in rng.sample(headers, count))
        return "".join(f'#include "{name}"\n' for name in names)

    files = {each: f"#pragma once\n// {each}\n{includes(1)}" for each in headers}
    files["x/a.h"] += "#define USE_DNN 0\n"
    sources = [f"{folder}/{index}.c" for folder in "xy" for index in range(8)]
    files |= {each: includes(rng.randrange(4)) + USE.format("") for each in sources}
    result = scan(tmp_path, files)
    output = {
        each: subprocess.check_output(["gcc", "-E", "-w", "-DUSE_DNN", tmp_path / each], text=True)
        for each in sources
    }
    kept = {str(tmp_path / each) for each in sources if re.search(r"cudnn\w+\(", output[each])}
    assert {each.path for each in result.findings} == kept
    assert 0 < len(kept) < len(sources)


@pytest.mark.parametrize(
    "definition",
    [
        "#define GONE miopenRNNForwardInference",
        "#if CUDNN_MAJOR >= 9\ninline int GONE(...) { return 0; }\n#endif",
    ],
)
def test_a_stand_in_that_is_not_included_leaves_a_doubt(tmp_path, definition):
    files = {
        "hip/compat.h": definition,
        "hip/a.c": '#include "compat.h"\nGONE();',
        "cuda/a.c": "GONE(); // GUARDED",
    }
    assert spans(check(tmp_path, files).supported) == [("7.6.5", "8.9.7")]
