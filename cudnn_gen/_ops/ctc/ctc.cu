// The CTC loss by the forward-backward algorithm, on logarithms in float64.
//
// A path's state s is the blank if s is even, and else the label s / 2.

#include "kernels.cuh"

enum { THREADS = 256 };

struct Ctc {
    Array logits, dlogits;  // dense: steps, batch, classes
    Array labels, lengths, label_lengths, losses;  // dense too
    i64 steps, batch, classes, blank, zeroes_infinity;
    i64 most_labels, label_count, is_concatenated;
    double *normalizers;  // steps, batch: the logarithm of the sum of exponentials
    double *paths;        // 2, then each sample's steps and states: alpha, and beta without its own step's term
    double *likelihoods;  // 2, batch: NaN if a length or label is out of range, else 0; then the logarithms
    int *rows;            // 2, label_count: the labels, and links between equal ones
    int *starts;          // batch: the place of each sample's first label
};

INLINE double *paths_of(const Ctc &c, i64 direction, i64 n) {
    return c.paths + (direction * (2 * c.label_count + c.batch) + 2 * (i64)c.starts[n] + n) * c.steps;
}

INLINE double log_sum(double a, double b, double c) {
    double largest = Largest()(a, Largest()(b, c));
    if (largest == -INFINITY) return largest;
    return largest + log(exp(a - largest) + exp(b - largest) + exp(c - largest));
}

INLINE double log_probability(const Ctc &c, i64 t, i64 n, i64 label) {
    i64 row = t * c.batch + n;
    return load<double>(c.logits, row * c.classes + label) - c.normalizers[row];
}

// A block for each step of each sample.
template <class T> INLINE void normalize(const Ctc &c) {
    i64 first = blockIdx.x * c.classes;
    T largest = -INFINITY, total = 0;
    for (i64 i = threadIdx.x; i < c.classes; i += blockDim.x) largest = Largest()(largest, load<T>(c.logits, first + i));
    largest = across(largest, Largest());
    for (i64 i = threadIdx.x; i < c.classes; i += blockDim.x) total += exp(load<T>(c.logits, first + i) - largest);
    c.normalizers[blockIdx.x] = (double)largest + log(across(total, Sum()));
}
KERNELS(normalize, Ctc, THREADS)

// A block for each sample. A label's link is the place of the next equal one, or else `count`, and
// is negated less 1 if an equal one comes before it.
extern "C" __global__ __launch_bounds__(THREADS) void read_labels(const Ctc c) {
    i64 n = blockIdx.x, count = integer_at(c.label_lengths, n), steps = integer_at(c.lengths, n);
    double start = 0, faults = count < 0 || steps < 0 || steps > c.steps;
    if (!c.is_concatenated && count > c.most_labels) faults = 1;
    for (i64 i = threadIdx.x; c.is_concatenated && i < n; i += blockDim.x) {
        start += integer_at(c.label_lengths, i), faults += integer_at(c.label_lengths, i) < 0;
    }
    start = c.is_concatenated ? across(start, Sum()) : n * c.most_labels;
    if (across(faults, Sum()) || start + count > c.label_count) faults = 1, count = 0, start = 0;
    c.starts[n] = start;
    int *labels = c.rows + (i64)start, *links = labels + c.label_count;
    for (i64 i = threadIdx.x; i < count; i += blockDim.x) {
        i64 label = integer_at(c.labels, (i64)start + i);
        faults += label < 0 || label >= c.classes || label == c.blank;
        labels[i] = label;
    }
    if (count > steps) count = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        int next = i + 1, before = i - 1;
        while (next < count && labels[next] != labels[i]) next++;
        while (before >= 0 && labels[before] != labels[i]) before--;
        links[i] = before < 0 ? next : -next - 1;
    }
    c.likelihoods[n] = across(faults, Sum()) ? NAN : 0;
}

// A block for each sample and direction. Backward is forward on reversed steps and states.
extern "C" __global__ __launch_bounds__(1024) void follow_paths(const Ctc c) {
    i64 n = blockIdx.x;
    if (c.likelihoods[n] != c.likelihoods[n]) return;
    if (integer_at(c.label_lengths, n) > integer_at(c.lengths, n)) {
        c.likelihoods[c.batch + n] = -INFINITY;
        return;
    }
    int steps = integer_at(c.lengths, n), states = 2 * integer_at(c.label_lengths, n) + 1;
    const int *labels = c.rows + c.starts[n];
    double *paths = paths_of(c, blockIdx.y, n);
    auto step = [&](i64 t) { return blockIdx.y ? steps - 1 - t : t; };
    auto state = [&](int s) { return blockIdx.y ? states - 1 - s : s; };
    auto label = [&](int s) { return s % 2 ? labels[state(s) / 2] : (int)c.blank; };
    auto through = [&](int t, int s) {
        double value = paths[step(t) * states + state(s)];
        return blockIdx.y ? value + log_probability(c, step(t), n, label(s)) : value;
    };
    for (int t = 0; t < steps; t++) {
        for (int s = threadIdx.x; s < states; s += blockDim.x) {
            double value = s < 2 ? 0 : -INFINITY;
            if (t) {
                bool skips = s >= 2 && label(s) != label(s - 2);
                double moved = s ? through(t - 1, s - 1) : -INFINITY;
                value = log_sum(through(t - 1, s), moved, skips ? through(t - 1, s - 2) : -INFINITY);
            }
            paths[step(t) * states + state(s)] = blockIdx.y ? value : value + log_probability(c, t, n, label(s));
        }
        __syncthreads();
    }
    if (blockIdx.y || threadIdx.x) return;
    double other = steps && states > 1 ? through(steps - 1, states - 2) : -INFINITY;
    c.likelihoods[c.batch + n] = steps ? log_sum(through(steps - 1, states - 1), other, -INFINITY) : 0;
}

// A block for each step of each sample, and one step more for the losses. The gradient is the
// probability of a class, less the share of the paths that pass through it.
template <class T> INLINE void differentiate(const Ctc &c) {
    i64 t = blockIdx.x / (u32)c.batch, n = blockIdx.x % (u32)c.batch, first = blockIdx.x * c.classes;
    bool is_valid = c.likelihoods[n] == 0;
    double likelihood = is_valid ? c.likelihoods[c.batch + n] : NAN;
    bool is_impossible = likelihood == -INFINITY;
    if (t == c.steps) return store(c.losses, n, is_impossible && c.zeroes_infinity ? 0 : 0 - likelihood);

    bool counts = is_valid && !is_impossible && t < integer_at(c.lengths, n);
    auto probability = [&](i64 label) { return exp((T)log_probability(c, t, n, label)); };
    for (i64 i = threadIdx.x; i < c.classes; i += blockDim.x) {
        store(c.dlogits, first + i, counts ? probability(i) : is_valid ? T(0) : T(NAN));
    }
    if (!counts) return;
    __syncthreads();

    i64 count = integer_at(c.label_lengths, n), states = 2 * count + 1;
    const double *alpha = paths_of(c, 0, n) + t * states, *beta = paths_of(c, 1, n) + t * states;
    const int *labels = c.rows + c.starts[n], *links = labels + c.label_count;
    auto share = [&](i64 s) { return exp((T)(alpha[s] + beta[s] - likelihood)); };
    T blanks = 0;
    for (i64 i = threadIdx.x; i <= count; i += blockDim.x) {
        blanks += share(2 * i);
        if (i == count || links[i] < 0) continue;
        T total = share(2 * i + 1);
        for (int next = links[i]; next < count; next = -links[next] - 1) total += share(2 * next + 1);
        store(c.dlogits, first + labels[i], probability(labels[i]) - total);
    }
    blanks = across(blanks, Sum());
    if (!threadIdx.x) store(c.dlogits, first + c.blank, probability(c.blank) - blanks);
}
KERNELS(differentiate, Ctc, THREADS)
