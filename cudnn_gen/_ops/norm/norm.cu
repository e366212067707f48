// Normalizes the rows of a dense and aligned array, for any shape and with nothing to compile for it.

#include "kernels.cuh"

enum { MAX_THREADS = 1024, HELD = 4, COLUMN_LANES = 8, ROW_LANES = 32 };

// A row is made of segments. With `groups`, each segment is a channel and has one scale and bias.
// Without, the row is one segment, and each of its elements has its own.
struct Norm {
    Array x, dy, target;  // the target is y or dx
    Array scale, bias, mean, inv_std;
    Array dscale, dbias;  // partial sums: by blockIdx.y and column, or else by segment
    i64 rows, segments, length, groups, is_centred;
    double eps;
};

// Calls `visit(index, parameter, count)` for each of this thread's groups of elements of a row.
template <class Visit> INLINE void each_group(const Norm &n, i64 row, Visit visit) {
    u32 in_segment = (n.length + GROUP - 1) / GROUP, all = n.segments * in_segment;
    i64 channel = n.groups ? (u32)row % (u32)n.groups * n.segments : 0;
    for (u32 group = threadIdx.x; group < all; group += blockDim.x) {
        u32 segment = n.segments > 1 ? group / in_segment : 0;
        u32 start = (group - segment * in_segment) * GROUP;
        visit((row * n.segments + segment) * n.length + start, n.groups ? channel + segment : start, (int)n.length - (int)start);
    }
}

template <class T> INLINE void load_parameter(T (&values)[GROUP], const Norm &n, Array a, i64 index, int count, T absent) {
    if (a.address && !n.groups) return load_group(values, a, index, 1, count);
    T one = a.address ? load<T>(a, index) : absent;
    UNROLLED for (int i = 0; i < GROUP; i++) values[i] = one;
}

// The usual forward case, about twice as fast: a row of whole groups that fits in the registers.
template <class S> INLINE void forward_held(const Norm &n, i64 row) {
    const S *source = (const S *)n.x.address + row * n.length;
    auto start = [](int turn) { return (turn * blockDim.x + threadIdx.x) * GROUP; };
    u32 length = n.length;
    float x[HELD][GROUP] = {}, parameter[GROUP], mean = 0, total = 0;
#define EACH_HELD UNROLLED for (int turn = 0; turn < HELD; turn++) if (start(turn) < length)
#define EACH UNROLLED for (int i = 0; i < GROUP; i++)
    Pack<S, GROUP> packs[HELD];
    EACH_HELD packs[turn] = *(const Pack<S, GROUP> *)(source + start(turn));
    EACH_HELD EACH x[turn][i] = widened(packs[turn].each[i]);
    if (n.is_centred) {
        float origin = widened(*source);  // so that data far from zero loses nothing in the sum
        EACH_HELD EACH total += x[turn][i] - origin;
        mean = origin + across(total, Sum()) / length, total = 0;
    }
    EACH_HELD EACH x[turn][i] -= mean, total += x[turn][i] * x[turn][i];
    float inv_std = rsqrtf(across(total, Sum()) / length + (float)n.eps);
    if (!threadIdx.x && n.mean.address) ((float *)n.mean.address)[row] = mean;
    if (!threadIdx.x && n.inv_std.address) ((float *)n.inv_std.address)[row] = inv_std;
    auto has = [&](Array a, int turn) {
        if (a.address) a.type == FLOAT32 ? read<float>(parameter, a.address, start(turn)) : read<S>(parameter, a.address, start(turn));
        return a.address != nullptr;
    };
    EACH_HELD {
        EACH x[turn][i] *= inv_std;
        if (has(n.scale, turn)) EACH x[turn][i] *= parameter[i];
        if (has(n.bias, turn)) EACH x[turn][i] += parameter[i];
        write<S>(n.target.address, row * length + start(turn), x[turn]);
    }
}

template <class T> INLINE void forward(const Norm &n) {
    i64 row = blockIdx.x * blockDim.y + threadIdx.y, size = n.segments * n.length;
    if (row >= n.rows) return;
    if (sizeof(T) == 4 && !n.groups && size % GROUP == 0 && size <= HELD * GROUP * blockDim.x) {
        if (n.x.type == FLOAT32) return forward_held<float>(n, row);
        return n.x.type == FLOAT16 ? forward_held<Half>(n, row) : forward_held<BFloat>(n, row);
    }
    T x[GROUP], parameter[GROUP], mean = 0, total = 0, drift = 0;
    if (n.is_centred) {
        T origin = load<T>(n.x, row * size);
        each_group(n, row, [&](i64 index, i64, int count) {
            load_group(x, n.x, index, 1, count);
            UNROLLED for (int i = 0; i < GROUP; i++) total += i < count ? x[i] - origin : 0;
        });
        mean = origin + across(total, Sum()) / size, total = 0;
    }
    each_group(n, row, [&](i64 index, i64, int count) {
        load_group(x, n.x, index, 1, count);
        UNROLLED for (int i = 0; i < GROUP; i++) {
            T deviation = i < count ? x[i] - mean : 0;
            drift += deviation, total += deviation * deviation;
        }
    });
    // A long row's mean has lost digits if its origin is an outlier, and the deviations bring them back.
    drift = n.is_centred ? across(drift, Sum()) / size : 0, mean += drift;
    T inv_std = rsqrt(Largest()(across(total, Sum()) / size - drift * drift, T(0)) + T(n.eps));
    if (!threadIdx.x && n.mean.address) ((T *)n.mean.address)[row] = mean;
    if (!threadIdx.x && n.inv_std.address) ((T *)n.inv_std.address)[row] = inv_std;
    each_group(n, row, [&](i64 index, i64 place, int count) {
        load_group(x, n.x, index, 1, count);
        load_parameter(parameter, n, n.scale, place, count, T(1));
        UNROLLED for (int i = 0; i < GROUP; i++) x[i] = (x[i] - mean) * inv_std * parameter[i];
        load_parameter(parameter, n, n.bias, place, count, T(0));
        UNROLLED for (int i = 0; i < GROUP; i++) x[i] += parameter[i];
        store_group(n.target, index, 1, count, x);
    });
}
KERNELS(forward, Norm, MAX_THREADS)

// Gives dy and the normalized x of a group, which are zeros past the count.
template <class T> INLINE void load_pair(T (&dy)[GROUP], T (&x)[GROUP], const Norm &n, i64 row, i64 index, int count) {
    T mean = n.is_centred ? ((const T *)n.mean.address)[row] : 0, inv_std = ((const T *)n.inv_std.address)[row];
    load_group(dy, n.dy, index, 1, count);
    load_group(x, n.x, index, 1, count);
    UNROLLED for (int i = 0; i < GROUP; i++) x[i] = i < count ? (x[i] - mean) * inv_std : 0;
}

template <class T> INLINE void backward(const Norm &n) {
    i64 row = blockIdx.x * blockDim.y + threadIdx.y, size = n.segments * n.length;
    if (row >= n.rows) return;
    T dy[GROUP], x[GROUP], scale[GROUP], shift = 0, slope = 0;
    each_group(n, row, [&](i64 index, i64 place, int count) {
        load_pair(dy, x, n, row, index, count);
        load_parameter(scale, n, n.scale, place, count, T(1));
        UNROLLED for (int i = 0; i < GROUP; i++) shift += dy[i] * scale[i], slope += dy[i] * scale[i] * x[i];
    });
    shift = n.is_centred ? across(shift, Sum()) / size : 0, slope = across(slope, Sum()) / size;
    T inv_std = ((const T *)n.inv_std.address)[row];
    each_group(n, row, [&](i64 index, i64 place, int count) {
        load_pair(dy, x, n, row, index, count);
        load_parameter(scale, n, n.scale, place, count, T(1));
        UNROLLED for (int i = 0; i < GROUP; i++) x[i] = (dy[i] * scale[i] - shift - x[i] * slope) * inv_std;
        store_group(n.target, index, 1, count, x);
    });
}
KERNELS(backward, Norm, MAX_THREADS)

// The parameters' gradients without groups, as sums down the columns.
template <class T> INLINE void sum_columns(const Norm &n) {
    __shared__ T sums[2][ROW_LANES][COLUMN_LANES * GROUP + 1];
    i64 start = (blockIdx.x * COLUMN_LANES + threadIdx.x) * (i64)GROUP;
    T dy[GROUP], x[GROUP], dscale[GROUP] = {}, dbias[GROUP] = {};
    for (i64 row = blockIdx.y * ROW_LANES + threadIdx.y; row < n.rows && start < n.length; row += gridDim.y * ROW_LANES) {
        load_pair(dy, x, n, row, row * n.length + start, n.length - start);
        UNROLLED for (int i = 0; i < GROUP; i++) dscale[i] += dy[i] * x[i], dbias[i] += dy[i];
    }
    UNROLLED for (int i = 0; i < GROUP; i++) {
        sums[0][threadIdx.y][threadIdx.x * GROUP + i] = dscale[i];
        sums[1][threadIdx.y][threadIdx.x * GROUP + i] = dbias[i];
    }
    __syncthreads();
    u32 thread = threadIdx.y * COLUMN_LANES + threadIdx.x, which = thread / (COLUMN_LANES * GROUP);
    u32 own = thread % (COLUMN_LANES * GROUP);
    i64 column = blockIdx.x * (i64)(COLUMN_LANES * GROUP) + own;
    Array target = which ? n.dbias : n.dscale;
    if (which > 1 || column >= n.length || !target.address) return;
    T total = 0;
    for (int lane = 0; lane < ROW_LANES; lane++) total += sums[which][lane][own];
    store(target, blockIdx.y * n.length + column, total);
}
KERNELS(sum_columns, Norm, COLUMN_LANES * ROW_LANES)

// Likewise with groups, as the sums along each segment.
template <class T> INLINE void sum_segments(const Norm &n) {
    i64 segment = blockIdx.x * blockDim.y + threadIdx.y, row = segment / n.segments;
    if (row >= n.rows) return;
    T dy[GROUP], x[GROUP], dscale = 0, dbias = 0;
    for (i64 start = threadIdx.x * GROUP; start < n.length; start += blockDim.x * GROUP) {
        load_pair(dy, x, n, row, segment * n.length + start, n.length - start);
        UNROLLED for (int i = 0; i < GROUP; i++) dscale += dy[i] * x[i], dbias += dy[i];
    }
    dscale = across(dscale, Sum()), dbias = across(dbias, Sum());
    if (!threadIdx.x && n.dscale.address) store(n.dscale, segment, dscale);
    if (!threadIdx.x && n.dbias.address) store(n.dbias, segment, dbias);
}
KERNELS(sum_segments, Norm, MAX_THREADS)
