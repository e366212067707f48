// What our kernels share. Each takes one record, all of whose fields have 8 bytes, and the Python
// module that launches it lists them in the same order.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
typedef unsigned short u16;

#define INLINE static __device__ __forceinline__
#define UNROLLED _Pragma("unroll")
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

// Makes `name_float` and `name_double` of a function that is a template over its arithmetic.
#define KERNELS(name, Record, threads)                                                           \
    extern "C" __global__ __launch_bounds__(threads) void name##_float(const Record r) {         \
        name<float>(r);                                                                          \
    }                                                                                            \
    extern "C" __global__ __launch_bounds__(threads) void name##_double(const Record r) {        \
        name<double>(r);                                                                         \
    }

enum { WARP = 32, GROUP = 8 };
enum Type { FLOAT16, BFLOAT16, FLOAT32, FLOAT64, INT8, UINT8, INT32, INT64, BOOL };

struct Array {
    char *address;  // null if it is absent
    i64 type;
};

struct Half { u16 bits; };
struct BFloat { u16 bits; };

template <class T> INLINE T widened(T value) { return value; }
INLINE float widened(BFloat value) { return __uint_as_float((u32)value.bits << 16); }
INLINE float widened(Half value) {
    float result;
    asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
    return result;
}

template <class S, class T> INLINE void narrow(S &target, T value) { target = value; }
template <class T> INLINE void narrow(Half &target, T value) {
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(target.bits) : "f"((float)value));
}
template <class T> INLINE void narrow(BFloat &target, T value) {
    u32 bits = __float_as_uint(value);
    target.bits = (value == value ? bits + 0x7fff + (bits >> 16 & 1) : 0x7fc00000) >> 16;  // to even
}

// N neighbours, which are moved 16 bytes at a time.
template <class S, int N> struct alignas(sizeof(S) * N < 16 ? sizeof(S) * N : 16) Pack {
    S each[N];
};

template <class S, class T, int N> INLINE void read(T (&values)[N], const void *array, i64 index) {
    const Pack<S, N> pack = *(const Pack<S, N> *)((const S *)array + index);
    UNROLLED for (int i = 0; i < N; i++) values[i] = widened(pack.each[i]);
}

template <class S, class T, int N> INLINE void write(void *array, i64 index, const T (&values)[N]) {
    Pack<S, N> pack;
    UNROLLED for (int i = 0; i < N; i++) narrow(pack.each[i], values[i]);
    *(Pack<S, N> *)((S *)array + index) = pack;
}

INLINE i64 integer_at(Array a, i64 index) {
    return a.type == INT64 ? ((const i64 *)a.address)[index] : ((const int *)a.address)[index];
}

template <class T> INLINE T load(Array a, i64 index) {
    switch ((int)a.type) {
        case FLOAT16: return widened(((const Half *)a.address)[index]);
        case BFLOAT16: return widened(((const BFloat *)a.address)[index]);
        case FLOAT32: return ((const float *)a.address)[index];
        case FLOAT64: return ((const double *)a.address)[index];
        case INT8: return ((const signed char *)a.address)[index];
        case INT32: case INT64: return integer_at(a, index);
        default: return ((const unsigned char *)a.address)[index];
    }
}

// To an array of floats or of flags.
template <class T> INLINE void store(Array a, i64 index, T value) {
    switch ((int)a.type) {
        case FLOAT16: return narrow(((Half *)a.address)[index], value);
        case BFLOAT16: return narrow(((BFloat *)a.address)[index], value);
        case FLOAT32: return narrow(((float *)a.address)[index], value);
        case FLOAT64: return narrow(((double *)a.address)[index], value);
        default: a.address[index] = value != 0;
    }
}

INLINE bool is_pack(Array a, i64 index, i64 stride, i64 count) {
    u64 address = (u64)a.address + index * (a.type == FLOAT32 ? 4 : 2);
    return stride == 1 && count >= GROUP && a.type <= FLOAT32 && address % 16 == 0;
}

// Up to `count` elements with any stride. The rest of the group is zeros.
template <class T> INLINE void load_group(T (&values)[GROUP], Array a, i64 index, i64 stride, i64 count) {
    if (is_pack(a, index, stride, count)) {
        if (a.type == FLOAT16) read<Half>(values, a.address, index);
        else if (a.type == BFLOAT16) read<BFloat>(values, a.address, index);
        else read<float>(values, a.address, index);
        return;
    }
    // The values shift through their registers, since an index would put them in memory.
    T last = 0;
    _Pragma("unroll 1") for (int i = 0; i < GROUP; i++) {
        if (stride || !i) last = i < count ? load<T>(a, index + i * stride) : 0;
        UNROLLED for (int j = 1; j < GROUP; j++) values[j - 1] = values[j];
        values[GROUP - 1] = i < count ? last : 0;
    }
}

// It uses up the values.
template <class T> INLINE void store_group(Array a, i64 index, i64 stride, i64 count, T (&values)[GROUP]) {
    if (is_pack(a, index, stride, count)) {
        if (a.type == FLOAT16) write<Half>(a.address, index, values);
        else if (a.type == BFLOAT16) write<BFloat>(a.address, index, values);
        else write<float>(a.address, index, values);
        return;
    }
    _Pragma("unroll 1") for (int i = 0; i < GROUP && i < count; i++) {
        store(a, index + i * stride, values[0]);
        UNROLLED for (int j = 1; j < GROUP; j++) values[j - 1] = values[j];
    }
}

struct Sum {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Largest {  // NaN wins
    template <class T> __device__ T operator()(T a, T b) const { return a > b || a != a ? a : b; }
};

// Over the threads that share a threadIdx.y, of which there are whole warps. Each gets the result.
// If they are several warps, they must be the whole block.
template <class T, class Combine> INLINE T across(T value, Combine combine) {
    __shared__ T of_warps[WARP];
    UNROLLED for (int step = WARP / 2; step; step /= 2) {
        value = combine(value, __shfl_xor_sync(~0u, value, step));
    }
    if (blockDim.x == WARP) return value;
    __syncthreads();
    if (threadIdx.x % WARP == 0) of_warps[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warps[0];
    _Pragma("unroll 1") for (u32 i = 1; i < blockDim.x / WARP; i++) value = combine(value, of_warps[i]);
    return value;
}

// SplitMix64's number at any place of its stream.
INLINE u64 random_at(u64 seed, u64 place) {
    u64 z = seed + (place + 1) * 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    return z ^ z >> 31;
}

// From 0 up to, and not including, 1.
INLINE float uniform_at(u64 seed, u64 place) { return (u32)(random_at(seed, place) >> 40) * 0x1p-24f; }
