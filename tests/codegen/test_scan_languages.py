"""What counts as a use, in each language. GONE stands for a function that cuDNN 9 removed."""

import pytest

from tests.codegen.scan_support import check, scan

PROJECTS = {}
PROJECTS["C comments and strings"] = {
    "a.cu": r"""
    // GONE(); and a continued comment \
       GONE();
    /* GONE();
       #if 0 */ GONE();  // BREAKS
    puts("GONE"); puts("a \" GONE() /* ");
    char quote = '"'; GONE(); // BREAKS
    long big = 1'000; GONE(); char c = 'x'; // BREAKS
    auto raw = u8R"x(
       )" GONE();
    )x"; GONE(); // BREAKS
    puts("continued \
       GONE()");
    #pragma message Don't call GONE
    #define EACH(f) \
       f(cudnnCreate) \
       f(GONE) /* BREAKS */
    /* BREAKS */ cudnnRNNForward\
    Training();
    """
}
PROJECTS["C look-alikes"] = {
    "a.cpp": """
    myGONE(); GONEWrapper(); my_GONE(); CUDNN_CHECK(cudnnHelper());
    table.GONE(); table->GONE();
    void Layer::GONE(int x) { }
    using Call = decltype(&GONE); // BREAKS
    cudnnStatus_t GONE(cudnnHandle_t); // BREAKS
    typedef cudnnPersistentRNNPlan_t plan_t; // BREAKS
    typedef struct { cudnnPersistentRNNPlan_t plan; } state; // BREAKS
    void f(const cudnnPersistentRNNPlan_t); // BREAKS
    enum { MINE = CUDNN_CONVOLUTION_FWD_PREFER_FASTEST }; // BREAKS
    #define FAST CUDNN_CONVOLUTION_FWD_PREFER_FASTEST // BREAKS
    if (ok && GONE(h)) { } // BREAKS
    """,
    "own.cpp": """
    static int GONE(int x) { return ::GONE(x); } // BREAKS
    int y = GONE(1);
    enum Preference { CUDNN_CONVOLUTION_FWD_NO_WORKSPACE, CUDNN_CONVOLUTION_FWD_PREFER_FASTEST };
    const int CUDNN_CONVOLUTION_BWD_DATA_NO_WORKSPACE = CUDNN_CONVOLUTION_FWD_PREFER_FASTEST;
    """,
}
PROJECTS["pointers that a loader fills"] = {
    "a.c": """
    static cudnnStatus_t (CUDNNWINAPI *GONE)(cudnnHandle_t);
    int run(void) { return GONE(h); }
    """,
    "b.c": """
    struct table {
        int (*GONE)(cudnnHandle_t);
    };
    int run(void) {
        api.GONE(h);
        api.GONE = GONE; // BREAKS
        return (*GONE)(h); // BREAKS
    }
    """,
}
PROJECTS["fallbacks"] = {
    "compat.h": """
    #if !defined(NO_GPU) && CUDNN_MAJOR >= 9
    typedef void *cudnnPersistentRNNPlan_t;
    typedef enum { CUDNN_CONVOLUTION_FWD_PREFER_FASTEST = 1 } cudnnConvolutionFwdPreference_t;
    inline cudnnStatus_t GONE(...) { return CUDNN_STATUS_SUCCESS; }
    #endif
    #if defined(NO_GPU) || CUDNN_VERSION < 6000
    cudnnStatus_t cudnnRNNBackwardData(...) { return 0; }
    #endif
    #ifndef cudnnSetRNNDescriptor
    #define cudnnSetRNNDescriptor my_set
    #endif
    #ifdef USE_HIP
    #define cudnnRNNBackwardWeights miopenRNNBackwardWeights
    #endif
    """,
    "stub.h": """
    #ifdef NO_GPU
    #define CUDNN_MAJOR 0
    typedef int cudnnStatus_t;
    typedef void *cudnnAlgorithmDescriptor_t;
    cudnnStatus_t cudnnRNNForwardTraining(cudnnAlgorithmDescriptor_t a) { return 0; }
    #endif
    """,
    "a.cc": """
    #include "compat.h"
    cudnnPersistentRNNPlan_t plan; GONE(); cudnnSetRNNDescriptor();
    cudnnConvolutionFwdPreference_t p = CUDNN_CONVOLUTION_FWD_PREFER_FASTEST;
    cudnnRNNBackwardData(); // BREAKS
    cudnnRNNBackwardWeights(); // BREAKS
    cudnnRNNForwardTraining(); // BREAKS
    """,
}
PROJECTS["C at run time"] = {
    "a.c": """
    void f(void) {
        void *p = dlsym(library(), "GONE"); // WARNS
        if (cudnnGetVersion() < 9000) {
            GONE(); // BREAKS
            p = dlsym(h, "GONE");
        } else {
            p = GetProcAddress(h, "GONE"); // WARNS
        }
        if (CUDNN_MAJOR < 9) GONE(); // BREAKS
    }
    """
}
PROJECTS["macros that quote a name"] = {
    "load.h": """
    #define FIND(slot, name) slot = dlsym(library, #name)
    #define TYPED(name) ((decltype(&name))dlsym(library, #name))
    #ifdef LAZY
    #define CALL(name, ...) lazily(#name)(__VA_ARGS__)
    #else
    #define CALL(name, ...) name(__VA_ARGS__)
    #endif
    """,
    "a.cc": """
    FIND(forward, GONE); // WARNS
    FIND(GONE, other); // BREAKS
    TYPED(GONE); // BREAKS
    CALL(GONE, h); // BREAKS
    #ifdef LAZY
    CALL(GONE, h); // WARNS
    #endif
    """,
}
PROJECTS["cgo"] = {
    "a.go": """
    package a

    // GONE() is prose here.

    // #include <cudnn.h>
    // #if CUDNN_MAJOR < 9
    // void old(void) { GONE(); }
    // #endif
    /*
    // GONE();
    void bare(void) { GONE(); } // BREAKS
    */
    import "C"

    // C.GONE
    func GONE() { log(`C.GONE
    `, "C.GONE", '"'); C.GONE() } // BREAKS
    var x = ABC.GONE
    var p C.cudnnPersistentRNNPlan_t // BREAKS
    """,
    "old.go": """
    //go:build linux && cudnn8
    package a
    func f() { C.GONE() } // GUARDED
    """,
}
PROJECTS["Rust"] = {
    "a.rs": """
    /* /* nested */ GONE(); */
    fn f<'a>(x: &'a str) { sys::GONE(); } // BREAKS
    const S: &str = r#"a " GONE()
    "#;
    #[cfg(feature = "cudnn-08009")]
    fn old<A, B>(a: A) -> Result<A, B> {
        GONE() // GUARDED
    }
    #[cfg(target_os = "linux")]
    fn linux() { GONE() } // BREAKS
    extern "C" {
        #[cfg(any(feature = "v7", feature = "v8"))]
        pub fn GONE(h: i32) -> i32; // GUARDED
        pub fn cudnnRNNForwardTraining(p: *const cudnnPersistentRNNPlan_t); // BREAKS
        #[link_name = "cudnnRNNBackwardData"] // BREAKS
        fn backward();
    }
    pub type cudnnAlgorithmDescriptor_t = *mut u8;
    fn g(d: cudnnAlgorithmDescriptor_t) { library.get::<F>(b"GONE\\0"); } // WARNS
    fn h() { cudnnConvolutionFwdPreference_t_CUDNN_CONVOLUTION_FWD_NO_WORKSPACE } // BREAKS
    """
}
PROJECTS["Julia"] = {
    "a.jl": '''
    #= #= nested =# GONE() =#
    """
        GONE(handle)
    """
    function GONE(handle)
        y = x' * w'
        ccall((:GONE, libcudnn), Cint, ()) # BREAKS
        @ccall libcudnn.GONE(handle::Ptr)::Cint # BREAKS
        ccall(("GONE", libcudnn), Cint, ()) # BREAKS
    end
    GONE(h)
    if cudnnGetVersion() < 9000
        ccall((:GONE, libcudnn), Cint, ())
    elseif cuDNN.version() < v"9"
        ccall((:GONE, libcudnn), Cint, ()) # GUARDED
    end
    '''
}
PROJECTS["Cython"] = {
    "a.pyx": """
    cdef extern from "cudnn.h" nogil:
        ctypedef void* Plan 'cudnnPersistentRNNPlan_t' # BREAKS
        int GONE(Handle handle) # BREAKS
    IF CUDNN_VERSION < 9000:
        GONE(h)
    ELSE:
        GONE(h) # BREAKS
    cpdef run():
        '''GONE()'''
        if cudnnGetVersion() < 9000:
            GONE(h) # BREAKS
        return 'GONE'
    """
}
PROJECTS["ctypes"] = {
    "a.py": '''
    """Calls GONE.

    lib.GONE()
    """
    lib.GONE.restype = int # BREAKS
    def GONE(handle):
        log("GONE", '# "')
        return lib.GONE(handle) # BREAKS
    GONE(h); self.GONE(h)
    getattr(lib, "GONE")(h) # BREAKS
    getattr(lib, "GONE", None); names["GONE"]
    print(f"GONE gave {lib.GONE(h)}") # BREAKS
    CUDNN_CONVOLUTION_FWD_PREFER_FASTEST = 1
    use(constants.CUDNN_CONVOLUTION_FWD_PREFER_FASTEST)
    CUDNN_STATUS_SUCCESS = 0
    CUDNN_STATUS_BAD_PARAM = 3 # WARNS
    CUDNN_STATUS_NOT_SUPPORTED = 3000
    '''
}
PROJECTS["Python guards"] = {
    "a.py": """
    v = lib.cudnnGetVersion()
    if 8000 <= v < 9000 and fast:
        lib.GONE()
    elif not v >= 9000:
        lib.GONE()
    else:
        lib.GONE() # BREAKS
    if hasattr(lib, "GONE"):
        lib.GONE()
    if (
        self.cudnn_version < 9000
    ):
        lib.GONE() # GUARDED
    if training: lib.GONE() # BREAKS
    try:
        lib.GONE() # GUARDED
    except OSError:
        pass
    except AttributeError:
        pass
    else:
        lib.GONE() # BREAKS
    f = lib.GONE if v < 9000 else None # GUARDED
    def old():
        if torch.backends.cudnn.version() >= 90000:
            raise NotImplementedError
        lib.GONE()
    def bare():
        if v >= 90000:
            if strict:
                return
        lib.GONE() # BREAKS
    """
}
PROJECTS["our bindings"] = {
    "a.py": """
    import cudnn_bindings
    import cudnn_bindings.v8 as eight
    from cudnn_bindings import v8 as cudnn
    from cudnn_bindings.v8 import (
        TensorDescriptor,
        rnn_forward_training as train, # BREAKS
    )
    any_major = cudnn_bindings.load()
    cudnn.rnn_forward_inference(h) # BREAKS
    eight.PersistentRNNPlan # BREAKS
    any_major.rnn_forward_inference(h) # BREAKS
    cudnn.lib.GONE(h) # BREAKS
    train() # BREAKS
    cudnn.convolution_forward(h) # WARNS
    other.rnn_forward_inference(h); TensorDescriptor(); cudnn.DataType.FLOAT
    if cudnn.get_version() < 90000:
        cudnn.rnn_forward_inference(h)
    """,
    "star.py": """
    from cudnn_bindings.v8 import *
    rnn_forward_inference(h) # BREAKS
    """,
    "unrelated.py": """
    import cudnn
    cudnn.rnn_forward_inference(h)
    """,
}
PROJECTS["version arithmetic"] = {
    "a.c": """
    int a = CUDNN_VERSION / 1000; // WARNS
    int b = (cudnnGetVersion() % 1000) / 100; // WARNS
    int c = CUDNN_MAJOR * 1000 + CUDNN_MINOR * 100; // WARNS
    #define AT_LEAST(x, y) (CUDNN_VERSION >= ((x) * 1000 + (y) * 100)) // WARNS
    #if CUDNN_VERSION >= 9100 // WARNS
    #elif CUDNN_VERSION >= 9000 || CUDNN_VERSION > 8900 || CUDNN_VERSION >= 8 * 1000
    #endif
    int d = CUDNN_VERSION / 10000, e = CUDA_VERSION / 1000, f = MY_CUDNN_VERSION / 1000;
    #if CUDNN_MAJOR < 9
    int g = CUDNN_VERSION / 1000;
    #endif
    void show(void) {
        size_t v = cudnnGetVersion();
        print(v / 1000); // WARNS
        print(v < 90000 ? v / 1000 : v / 10000);
        if (v < 90000)
            print(v / 1000);
        cudaRuntimeGetVersion(&v);
        print(v / 1000);
    }
    """,
    "a.py": "major = lib.cudnnGetVersion() // 1000 # WARNS",
}
PROJECTS["silencing"] = {
    "a.c": """
    GONE(); // cudnn-gen: ignore
    GONE(); // BREAKS
    /* cudnn-gen: ignore, since it is ours */
    GONE();
    GONE("cudnn-gen: ignore"); // BREAKS
    """,
    "a.py": "lib.GONE()  # cudnn-gen: ignore",
}


@pytest.mark.parametrize("name", PROJECTS)
def test_marked_lines_are_the_findings(tmp_path, name):
    check(tmp_path, PROJECTS[name])


def test_old_arithmetic_is_right_for_cudnn_8(tmp_path):
    assert scan(tmp_path, PROJECTS["version arithmetic"], "8").findings == ()
