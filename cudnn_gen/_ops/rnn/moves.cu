// The copies around cuDNN's RNN calls that cuDNN cannot do itself, since they depend on lengths that
// lie on the GPU. moves.py has the same records, and `make generate` compiles this to moves.ptx.

typedef long long i64;
typedef unsigned long long u64;
typedef unsigned int u32;
typedef unsigned short u16;

enum { SLOTS = 13, MAX_MOVES = 8, MAX_INTS = 960, GROUP_BYTES = 16, COUNTERS = 4096 };
enum Type { FLOAT16, BFLOAT16, FLOAT32, FLOAT64 };

// How the step t and the row r of a move index one of its sides.
enum Indexing {
    BUFFER,    // by the side's own strides
    ARRAY,     // by the array's strides, with the rows in the user's order
    ROWS,      // likewise, whatever t is
    SEQUENCE,  // likewise, with t counted from the chunk's start, and backward if reversed
};

// Which of them are moved. The others are skipped, or get the filler.
enum Condition {
    ALWAYS,
    NEVER,
    WITHIN,   // the row's sequence has the step t of the chunk
    STARTED,  // it has the chunk's first step
    THROUGH,  // it has the chunk's last step
    LAST,     // the step t is its last, and not the chunk's
};

enum Action {
    COPY,
    ADD,          // to the target
    DROP,         // dropout
    CLAMP,        // to low and high
    UNCLAMPED,    // zero, unless `other` lies between low and high
    ADD_AT_LAST,  // `other` is added where LAST holds
};

struct Array {
    char *address;  // a null source is zeros
    i64 step, row, feature;  // strides in bytes
    i64 is_packed;
};

struct Side {
    i64 offset, step, row;
    short slot, indexing;
    int type;
};

struct Move {
    Side target, source, other;
    double filler, low, high;  // for DROP, the last two are the probability and the scale
    u32 steps, rows, features;
    char condition, action, fills, shows_bad_lengths;
};

struct Moves {
    Move each[MAX_MOVES];
};

// All that differs between two launches of the same moves.
struct Frame {
    int start, steps;  // of the chunk
    Array arrays[SLOTS];
    const int *lengths;  // by the move's rows, and -1 for one out of range; null if all are `length`
    const int *order;    // the user's row for each of the move's; null if they are the same
    const int *offsets;  // where each step starts in a packed array
    const u64 *seed;
    int batch, length, is_reversed, layer;
};

struct Ints {
    int each[MAX_INTS];
};

struct __align__(GROUP_BYTES) Group {
    u64 low, high;
};

#ifdef __CUDACC__
static __device__ float from_half(u16 bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

static __device__ u16 to_half(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

static __device__ int size_of(int type) { return type < FLOAT32 ? 2 : type == FLOAT32 ? 4 : 8; }

static __device__ double load(const char *at, int type) {
    if (type == FLOAT64) return *(const double *)at;
    if (type == FLOAT32) return *(const float *)at;
    u16 bits = *(const u16 *)at;
    return type == FLOAT16 ? from_half(bits) : __uint_as_float((u32)bits << 16);
}

static __device__ void store(char *at, int type, double value) {
    float single = value;
    if (type == FLOAT64) {
        *(double *)at = value;
    } else if (type == FLOAT32) {
        *(float *)at = single;
    } else {
        u32 bits = __float_as_uint(single);
        u16 rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // to even
        *(u16 *)at = type == FLOAT16 ? to_half(single) : single == single ? rounded : 0x7fc0;
    }
}

// SplitMix64's number at any place of its stream.
static __device__ u64 random_at(u64 seed, u64 place) {
    u64 z = seed + (place + 1) * 0x9e3779b97f4a7c15ull;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ull;
    z = (z ^ z >> 27) * 0x94d049bb133111ebull;
    return z ^ z >> 31;
}

struct Place {
    u32 t, r, feature;
    int time, row;  // in the user's array
};

struct Run {
    char *first;
    i64 stride;
};

static __device__ __forceinline__ Run locate(const Frame &frame, const Side &side, Place p) {
    const Array &array = frame.arrays[side.slot];
    i64 stride = side.indexing == BUFFER ? size_of(side.type) : array.feature, offset;
    if (side.indexing == BUFFER) {
        offset = p.t * side.step + p.r * side.row;
    } else if (side.indexing == SEQUENCE && array.is_packed) {
        offset = ((i64)frame.offsets[p.time] + p.r) * array.row;
    } else {
        i64 step = side.indexing == SEQUENCE ? p.time : side.indexing == ARRAY ? p.t : 0;
        offset = step * array.step + p.row * array.row;
    }
    return {array.address ? array.address + side.offset + offset + p.feature * stride : 0, stride};
}

// Most bytes are those of weights and reserves, which need no indexing at all.
static __device__ __forceinline__ bool copied_flat(const Frame &frame, const Move &m) {
    if (m.condition != ALWAYS || m.action != COPY || m.steps != 1) return false;
    if (m.target.indexing != BUFFER || m.source.indexing != BUFFER) return false;
    char *target = frame.arrays[m.target.slot].address + m.target.offset;
    char *source = frame.arrays[m.source.slot].address;
    if (source) source += m.source.offset;
    i64 row = (i64)m.features * size_of(m.target.type), bytes = m.rows * row;
    bool is_dense = m.rows == 1 || (m.target.row == row && (!source || m.source.row == row));
    bool is_aligned = ((u64)target | (u64)source | bytes) % GROUP_BYTES == 0;
    if (!is_dense || !is_aligned || (source && m.source.type != m.target.type)) return false;
    i64 first = (i64)(blockIdx.x * blockDim.x + threadIdx.x) * GROUP_BYTES;
    for (i64 at = first; at < bytes; at += (i64)gridDim.x * blockDim.x * GROUP_BYTES)
        *(Group *)(target + at) = source ? *(const Group *)(source + at) : Group{};
    return true;
}

// The moves of one launch run side by side, one for each blockIdx.y. A thread takes 16 bytes of the
// target at a time.
extern "C" __global__ void run_moves(const Frame frame, const Moves moves) {
    const Move &m = moves.each[blockIdx.y];
    if (copied_flat(frame, m)) return;
    const int size = size_of(m.target.type);
    const u32 width = GROUP_BYTES / size, groups = (m.features + width - 1) / width;
    const u32 count = m.steps * m.rows * groups, threads = gridDim.x * blockDim.x;
    for (u32 item = blockIdx.x * blockDim.x + threadIdx.x; item < count; item += threads) {
        u32 line = item / groups;
        Place p = {line / m.rows, line % m.rows, item % groups * width};
        bool is_real = p.r < (u32)frame.batch;
        int length = !is_real ? 0 : frame.lengths ? frame.lengths[p.r] : frame.length;
        int step = frame.start + p.t, end = frame.start + frame.steps;
        p.time = frame.is_reversed ? length - 1 - step : step;
        p.row = is_real && frame.order ? frame.order[p.r] : p.r;

        bool is_last = step == length - 1 && length < end;
        bool holds = m.condition == WITHIN    ? step < length
                     : m.condition == STARTED ? frame.start < length
                     : m.condition == THROUGH ? end <= length
                     : m.condition == LAST    ? is_last
                                              : m.condition == ALWAYS;
        if (!holds && !m.fills) continue;
        bool is_bad = m.shows_bad_lengths && length < 0;
        double constant = is_bad ? __uint_as_float(0x7fc00000) : holds ? 0 : m.filler;
        Run target = locate(frame, m.target, p), source = {}, other = {};
        if (holds && !is_bad) source = locate(frame, m.source, p);
        if (holds && (m.action == UNCLAMPED || (m.action == ADD_AT_LAST && is_last)))
            other = locate(frame, m.other, p);

        u32 left = m.features - p.feature;
        bool is_plain = !other.first && (m.action == COPY || m.action == ADD_AT_LAST);
        bool is_alike = source.first ? m.source.type == m.target.type && source.stride == size
                                     : constant == 0;
        bool is_aligned = ((u64)target.first | (u64)source.first) % GROUP_BYTES == 0;
        if (is_plain && is_alike && is_aligned && target.stride == size && left >= width) {
            *(Group *)target.first = source.first ? *(const Group *)source.first : Group{};
            continue;
        }

        // A mask depends on the seed and the element's place alone, however the call is cut up.
        u64 seed = m.action == DROP ? random_at(*frame.seed, frame.layer) : 0;
        u64 place = ((u64)p.time * frame.batch + p.row) * m.features + p.feature;
#pragma unroll 1
        for (u32 i = 0; i < (left < width ? left : width); i++) {
            char *at = target.first + i * target.stride;
            double value = source.first ? load(source.first + i * source.stride, m.source.type)
                                        : constant;
            double second = m.action == ADD ? load(at, m.target.type)
                            : other.first   ? load(other.first + i * other.stride, m.other.type)
                                            : 0;
            if (m.action == ADD || m.action == ADD_AT_LAST) {
                value += second;
            } else if (m.action == DROP) {
                bool is_kept = (u32)(random_at(seed, place + i) >> 32) >= m.low * 4294967296.0;
                value = is_kept ? value * m.high : 0;
            } else if (m.action == CLAMP) {
                value = value < m.low ? m.low : value > m.high ? m.high : value;
            } else if (m.action == UNCLAMPED && (second <= m.low || second >= m.high)) {
                value = 0;
            }
            store(at, m.target.type, value);
        }
    }
}

// Unlike a copy from the host, this never waits, and a CUDA graph keeps the values.
extern "C" __global__ void write_ints(int *target, i64 count, const Ints ints) {
    for (int i = threadIdx.x; i < count; i += blockDim.x) target[i] = ints.each[i];
}

// The backward call must see the lengths as they are now.
extern "C" __global__ void read_lengths(int *lengths, const char *given, i64 stride, i64 size,
                                        i64 batch, i64 steps) {
    for (int r = threadIdx.x; r < batch; r += blockDim.x) {
        const char *at = given + r * stride;
        i64 length = size == 8 ? *(const i64 *)at : *(const int *)at;
        lengths[r] = 0 <= length && length <= steps ? length : -1;
    }
}

__device__ u64 replays[COUNTERS];

// A CUDA graph keeps `value`. So a captured call has a counter, to draw other masks at each replay.
extern "C" __global__ void read_seed(u64 *seed, const u64 *given, u64 value, i64 counter) {
    *seed = given ? *given : counter < 0 ? value : random_at(value, replays[counter % COUNTERS]++);
}
