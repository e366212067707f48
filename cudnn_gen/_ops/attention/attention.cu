// The copies around cuDNN's attention, and the softmax of the unfused route. They depend on lengths
// that may lie on the GPU.

#include "kernels.cuh"

enum { THREADS = 256, MAX_THREADS = 1024 };

struct Lengths {
    Array queries, keys;  // dense; absent if all are the longest
    i64 batch, most_queries, most_keys;
};

// Of one sample. If it lacks either queries or keys, it has neither.
struct Counts {
    int queries, keys;
    bool is_valid;
};

INLINE Counts counts_of(const Lengths &l, i64 sample) {
    if (sample >= l.batch) return {0, 0, true};
    i64 queries = l.queries.address ? integer_at(l.queries, sample) : l.most_queries;
    i64 keys = l.keys.address ? integer_at(l.keys, sample) : l.most_keys;
    bool is_valid = 0 <= queries && queries <= l.most_queries && 0 <= keys && keys <= l.most_keys;
    if (!is_valid || !queries || !keys) queries = keys = 0;
    return {(int)queries, (int)keys, is_valid};
}

struct Clamp {
    int *queries, *keys;
    i64 batch;
    Lengths lengths;
};

// The lengths as cuDNN is given them, which is never 0.
extern "C" __global__ void clamp_lengths(const Clamp c) {
    i64 sample = blockIdx.x * THREADS + threadIdx.x;
    if (sample >= c.batch) return;
    Counts counts = counts_of(c.lengths, sample);
    c.queries[sample] = max(counts.queries, 1), c.keys[sample] = max(counts.keys, 1);
}

enum Content {
    INPUT,
    RESULT,      // a sample whose lengths are out of range gets NaN
    MASK,        // flags become 0 and minus infinity
    STATISTICS,  // a row that saw no key gets infinity, and so no gradient
};

struct Side {
    Array array;
    i64 shape[4], strides[4];
};

// Copies between arrays of batch, heads, steps, size. What the source or its sample's length lacks
// becomes zeros. With no source, only the steps past that length are written.
struct Move {
    Side target, source;
    Lengths lengths;
    i64 are_keys, content, groups;
    i64 margin;  // steps that lie further past the length are left as they are
};

template <class T> INLINE void move_steps(const Move &m) {
    u32 rest = blockIdx.x * THREADS + threadIdx.x, in_row = (m.target.shape[3] + GROUP - 1) / GROUP;
    if (rest >= m.groups) return;
    u32 start = rest % in_row * GROUP;
    u32 step = (rest /= in_row) % (u32)m.target.shape[2];
    u32 head = (rest /= (u32)m.target.shape[2]) % (u32)m.target.shape[1];
    u32 sample = rest / (u32)m.target.shape[1];
    auto index = [&](const Side &s) {
        return sample * s.strides[0] + head * s.strides[1] + step * s.strides[2] + start * s.strides[3];
    };
    Counts counts = counts_of(m.lengths, sample);
    i64 length = m.are_keys ? counts.keys : counts.queries;
    if (step >= length + m.margin || (step < length && !m.source.array.address)) return;

    T values[GROUP];
    T filler = m.content == STATISTICS ? INFINITY : m.content == RESULT && !counts.is_valid ? NAN : 0;
    UNROLLED for (int i = 0; i < GROUP; i++) values[i] = filler;
    if (step < length && start < m.source.shape[3]) {
        load_group(values, m.source.array, index(m.source), m.source.strides[3], m.source.shape[3] - start);
        if (m.content == MASK) UNROLLED for (int i = 0; i < GROUP; i++) values[i] = values[i] != 0 ? 0 : -INFINITY;
        // Under a bias that low for all keys, float32 has lost the scores, and cuDNN would give NaN.
        if (m.content == STATISTICS && values[0] < -0x1p23f) values[0] = INFINITY;
    }
    store_group(m.target.array, index(m.target), m.target.strides[3], m.target.shape[3] - start, values);
}
KERNELS(move_steps, Move, THREADS)

// Turns dense rows of products into probabilities, and the gradients of those into the scores'.
struct Softmax {
    void *products, *gradients, *statistics;  // the last two may be null
    Side bias;
    Lengths lengths;
    i64 heads, first_row, rows, is_causal, is_bottom_right, window;
    const u64 *seed;
    double scale, dropout;
};

template <class T> INLINE void softmax(const Softmax &s) {
    i64 own = blockIdx.x * blockDim.y + threadIdx.y, row = s.first_row + own, width = s.lengths.most_keys;
    if (own >= s.rows) return;
    u32 query = (u32)row % (u32)s.lengths.most_queries, rest = (u32)row / (u32)s.lengths.most_queries;
    u32 head = rest % (u32)s.heads, sample = rest / (u32)s.heads;
    Counts counts = counts_of(s.lengths, sample);
    i64 diagonal = (i64)query + (s.is_bottom_right ? counts.keys - counts.queries : 0);
    i64 first = s.window ? diagonal - s.window + 1 : 0;
    i64 end = query >= counts.queries ? 0 : s.is_causal ? min(diagonal + 1, (i64)counts.keys) : counts.keys;
    i64 bias_row = sample * s.bias.strides[0] + head * s.bias.strides[1] + query * s.bias.strides[2];
    T *values = (T *)s.products + own * width, *gradients = (T *)s.gradients + own * width;
#define EACH_KEY for (i64 key = threadIdx.x; key < width; key += blockDim.x)

    T largest = -INFINITY, total = 0, weighted = 0;
    EACH_KEY {
        T score = -INFINITY;
        if (first <= key && key < end) {
            T bias = s.bias.array.address ? load<T>(s.bias.array, bias_row + key * s.bias.strides[3]) : 0;
            if (s.bias.array.type != BOOL) score = values[key] * T(s.scale) + bias;
            else if (bias != 0) score = values[key] * T(s.scale);
        }
        largest = Largest()(largest, values[key] = score);
    }
    largest = across(largest, Largest());
    EACH_KEY total += values[key] = values[key] == -INFINITY ? 0 : exp(values[key] - largest);
    total = across(total, Sum());
    if (s.statistics && !threadIdx.x) ((T *)s.statistics)[row] = largest + log(total);

    T inverse = total == 0 ? 0 : 1 / total, gain = s.dropout < 1 ? 1 / (1 - s.dropout) : 0;
    auto kept = [&](i64 key) { return !s.seed || uniform_at(*s.seed, row * width + key) >= (float)s.dropout ? gain : 0; };
    if (s.gradients) {
        EACH_KEY weighted += values[key] * inverse * (gradients[key] *= kept(key));
        weighted = across(weighted, Sum());
        EACH_KEY gradients[key] = values[key] == 0 ? 0 : values[key] * inverse * (gradients[key] - weighted);
    }
    EACH_KEY values[key] *= inverse * kept(key);
}
KERNELS(softmax, Softmax, MAX_THREADS)
