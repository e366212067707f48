// Functions of single elements, reductions and seeds, on any layouts and types.

#include "kernels.cuh"

enum { AXES = 6, SOURCES = 3, THREADS = 256 };
enum { RANDOM = -1 };  // as a type: uniform numbers, from the seed at the address

enum Function {
    COPY, ADD, SUB, MUL, DIV, FMOD, POW, ATAN2, MAXIMUM, MINIMUM,
    EQ, NE, GT, GE, LT, LE, AND, OR, NOT, WHERE,
    NEG, ABS, CEIL, FLOOR, EXP, LOG, SQRT, RSQRT, RECIPROCAL, SIN, COS, TAN, ERF,
    TANH, SIGMOID, SOFTPLUS, RELU, CLIPPED_RELU, ELU, SWISH, GELU, GELU_TANH,
    GELU_BACKWARD, GELU_TANH_BACKWARD, DROP,
};

struct Operand {
    Array array;
    double value;  // if there is no array; of random numbers, the first place in their stream
    i64 strides[AXES];
};

// target = alpha * then(function(sources)) + beta * target
struct Map {
    Operand target, sources[SOURCES];
    i64 axes, shape[AXES];  // from the innermost
    i64 groups, count, function, then;
    double coefficient, alpha, beta;
};

template <class T> INLINE T sigmoid(T x) { return 1 / (1 + exp(-x)); }
template <class T> INLINE T normal_distribution(T x) { return (1 + erf(x * T(0.7071067811865476))) / 2; }

// The tanh form of GELU is x * sigmoid(x * (LINEAR + CUBIC * x * x)).
#define LINEAR T(1.5957691216057308)
#define CUBIC T(0.07135481627260025)

template <class T> INLINE T applied(int function, T a, T b, T c, T coefficient) {
    switch (function) {
        case ADD: return a + b + c;
        case SUB: return a - b;
        case MUL: return a * b;
        case DIV: return a / b;
        case FMOD: return fmod(a, b);
        case POW: return pow(a, b);
        case ATAN2: return atan2(a, b);
        case MAXIMUM: return Largest()(a, b);
        case MINIMUM: return -Largest()(-a, -b);
        case EQ: return a == b;
        case NE: return a != b;
        case GT: return a > b;
        case GE: return a >= b;
        case LT: return a < b;
        case LE: return a <= b;
        case AND: return a != 0 && b != 0;
        case OR: return a != 0 || b != 0;
        case NOT: return a == 0;
        case WHERE: return a != 0 ? b : c;
        case NEG: return -a;
        case ABS: return fabs(a);
        case CEIL: return ceil(a);
        case FLOOR: return floor(a);
        case EXP: return exp(a);
        case LOG: return log(a);
        case SQRT: return sqrt(a);
        case RSQRT: return rsqrt(a);
        case RECIPROCAL: return 1 / a;
        case SIN: return sin(a);
        case COS: return cos(a);
        case TAN: return tan(a);
        case ERF: return erf(a);
        case TANH: return tanh(a);
        case SIGMOID: return sigmoid(a);
        case SOFTPLUS: return a > 40 ? a : log1p(exp(a));
        case RELU: return a < 0 ? 0 : a;
        case CLIPPED_RELU: return a < 0 ? 0 : a > coefficient ? coefficient : a;
        case ELU: return a > 0 ? a : coefficient * expm1(a);
        case SWISH: return a * sigmoid(coefficient * a);
        case GELU: return a * normal_distribution(a);
        case GELU_TANH: return a * sigmoid(a * (LINEAR + CUBIC * a * a));
        case GELU_BACKWARD:
            return b * (normal_distribution(a) + a * T(0.3989422804014327) * exp(-a * a / 2));
        case GELU_TANH_BACKWARD: {
            T x = a > 20 ? 20 : a < -20 ? -20 : a;  // the slope is flat there, and x * x overflows
            T s = sigmoid(x * (LINEAR + CUBIC * x * x));
            return b * (s + x * s * (1 - s) * (LINEAR + 3 * CUBIC * x * x));
        }
        case DROP: return b >= coefficient ? a * c : 0;
        default: return a;
    }
}

template <class T> static __device__ __noinline__ T called(int function, T a, T b, T c, T coefficient) {
    return applied(function, a, b, c, coefficient);
}

template <class T> INLINE void apply(int function, T (&v)[SOURCES][GROUP], T coefficient) {
#define EACH(how, which) UNROLLED for (int i = 0; i < GROUP; i++) v[0][i] = how(which, v[0][i], v[1][i], v[2][i], coefficient)
    // A call for each element would take longer than moving it, so the usual ones are written out.
    switch (function) {
        case COPY: break;
        case ADD: EACH(applied, ADD); break;
        case MUL: EACH(applied, MUL); break;
        case DROP: EACH(applied, DROP); break;
        case GELU: if (sizeof(T) == 4) { EACH(applied, GELU); break; }
        case GELU_TANH: if (sizeof(T) == 4) { EACH(applied, GELU_TANH); break; }
        default: EACH(called, function);
    }
}

template <class T> INLINE void map(const Map &m) {
    u32 rest = blockIdx.x * THREADS + threadIdx.x;
    if (rest >= m.groups) return;
    u32 in_row = (m.shape[0] + GROUP - 1) / GROUP, place[AXES];
    place[0] = rest % in_row * GROUP, rest /= in_row;
    UNROLLED for (int axis = 1; axis < AXES; axis++) {
        place[axis] = rest, rest = 0;
        if (axis + 1 < m.axes) rest = place[axis] / (u32)m.shape[axis], place[axis] %= (u32)m.shape[axis];
    }
    auto start = [&](const Operand &o) {
        i64 index = place[0] * o.strides[0] + place[1] * o.strides[1];
        if (m.axes > 2) UNROLLED for (int axis = 2; axis < AXES; axis++) index += place[axis] * o.strides[axis];
        return index;
    };
    i64 count = m.shape[0] - place[0];

    T v[SOURCES][GROUP];
    UNROLLED for (int s = 0; s < SOURCES; s++) {
        const Operand &o = m.sources[s];
        if (s >= m.count || !o.array.address) {
            UNROLLED for (int i = 0; i < GROUP; i++) v[s][i] = o.value;
        } else if (s == 1 && o.array.type == RANDOM) {
            u64 seed = *(const u64 *)o.array.address, first = start(o) + (u64)o.value;
            UNROLLED for (int i = 0; i < GROUP; i++) v[s][i] = uniform_at(seed, first + i * o.strides[0]);
        } else {
            load_group(v[s], o.array, start(o), o.strides[0], count);
        }
    }
    _Pragma("unroll 1") for (int turn = 0; turn < 2; turn++) apply<T>(turn ? m.then : m.function, v, m.coefficient);

    i64 first = start(m.target);
    UNROLLED for (int i = 0; i < GROUP; i++) v[0][i] *= T(m.alpha);
    if (m.beta != 0) {
        load_group(v[1], m.target.array, first, m.target.strides[0], count);
        UNROLLED for (int i = 0; i < GROUP; i++) v[0][i] += T(m.beta) * v[1][i];
    }
    store_group(m.target.array, first, m.target.strides[0], count, v[0]);
}
KERNELS(map, Map, THREADS)

// From a dense source of outer, count, inner to a dense target of outer, gridDim.y, inner.
struct Reduce {
    Array target, source;
    i64 outer, count, inner, is_max;
    double divisor;
};

template <class T> INLINE void reduce(const Reduce &r) {
    __shared__ T of_threads[THREADS];
    auto combined = [&](T a, T b) { return r.is_max ? Largest()(a, b) : a + b; };
    u32 result = blockIdx.x * blockDim.x + threadIdx.x, own = threadIdx.y * blockDim.x + threadIdx.x;
    i64 outer = result / (u32)r.inner, inner = result % (u32)r.inner;
    T value = r.is_max ? -INFINITY : 0;
    if (outer < r.outer) {
        for (i64 i = blockIdx.y * blockDim.y + threadIdx.y; i < r.count; i += gridDim.y * blockDim.y) {
            value = combined(value, load<T>(r.source, (outer * r.count + i) * r.inner + inner));
        }
    }
    for (u32 half = blockDim.y / 2; half; half /= 2) {
        of_threads[own] = value;
        __syncthreads();
        if (threadIdx.y < half) value = combined(value, of_threads[own + half * blockDim.x]);
        __syncthreads();
    }
    if (outer < r.outer && !threadIdx.y) {
        store(r.target, (outer * gridDim.y + blockIdx.y) * r.inner + inner, value / T(r.divisor));
    }
}
KERNELS(reduce, Reduce, THREADS)

struct Seed {
    u64 *target;
    Array given;
    i64 value, is_fresh;
};

static __device__ u64 draws;

// It is mixed, so that neighbouring seeds give streams that have nothing in common. A fresh one is
// counted here, on the GPU, and so changes at each replay of a CUDA graph too.
extern "C" __global__ void draw_seed(const Seed s) {
    u64 value = s.given.address ? integer_at(s.given, 0) : s.value;
    s.target[0] = random_at(value, s.is_fresh ? atomicAdd(&draws, 1ull) : 0) >> 1;
    s.target[1] = s.target[2] = s.target[3] = 0;
}

struct Nothing {
    i64 unused;
};

// It starts only when all before it on the stream is done, and so whatever follows it does too.
extern "C" __global__ void fence(const Nothing) {}
