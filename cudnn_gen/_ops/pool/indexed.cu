// Max pooling with dilation and indices, of which cuDNN's classic calls have neither.

#include "kernels.cuh"

enum { THREADS = 256 };

// With the axes batch, channels, and three spatial ones.
struct Image {
    Array array;
    i64 strides[5];
};

struct Pool {
    Image x, y, indices;  // backward, the first two are dx and dy
    i64 batch, channels, x_lengths[3], y_lengths[3];
    i64 window[3], stride[3], padding[3], dilation[3];
    i64 are_channels_last;
    double alpha, beta;
};

struct Place {
    int each[5];

    __device__ i64 in(const Image &image) const {
        i64 index = 0;
        UNROLLED for (int axis = 0; axis < 5; axis++) index += each[axis] * image.strides[axis];
        return index;
    }
    __device__ i64 flat(const Pool &p) const { return (each[2] * p.x_lengths[1] + each[3]) * p.x_lengths[2] + each[4]; }
};

// This thread's element, such that neighbouring threads are neighbours in memory.
INLINE Place own_place(const Pool &p, const i64 (&lengths)[3]) {
    Place at;
    u32 rest = blockIdx.x * THREADS + threadIdx.x, channels = p.channels;
    if (p.are_channels_last) at.each[1] = rest % channels, rest /= channels;
    UNROLLED for (int axis = 2; axis >= 0; axis--) at.each[2 + axis] = rest % (u32)lengths[axis], rest /= (u32)lengths[axis];
    if (!p.are_channels_last) at.each[1] = rest % channels, rest /= channels;
    at.each[0] = rest;
    return at;
}

template <class T> INLINE void blend(const Pool &p, const Image &image, const Place &at, T value) {
    T old = p.beta != 0 ? T(p.beta) * load<T>(image.array, at.in(image)) : T(-0.0);
    store(image.array, at.in(image), T(p.alpha) * value + old);
}

// As in PyTorch, the first of equal elements wins, and the last NaN.
template <class T> INLINE void forward(const Pool &p) {
    const Place own = own_place(p, p.y_lengths);
    if (own.each[0] >= p.batch) return;
    Place at = own;
    auto reaches = [&](int axis, int step) {
        i64 place = own.each[2 + axis] * p.stride[axis] - p.padding[axis] + step * p.dilation[axis];
        at.each[2 + axis] = place;
        return 0 <= place && place < p.x_lengths[axis];
    };
    T largest = -INFINITY;
    i64 index = -1;
    for (int i = 0; i < p.window[0]; i++) if (reaches(0, i)) {
        for (int j = 0; j < p.window[1]; j++) if (reaches(1, j)) {
            _Pragma("unroll 1") for (int k = 0; k < p.window[2]; k++) if (reaches(2, k)) {
                T value = load<T>(p.x.array, at.in(p.x));
                if (index < 0 || value > largest || value != value) largest = value, index = at.flat(p);
            }
        }
    }
    if (p.y.array.address) blend(p, p.y, own, largest);
    if (p.indices.array.address) ((i64 *)p.indices.array.address)[own.in(p.indices)] = index;
}
KERNELS(forward, Pool, THREADS)

// Each element of dx looks at the windows that hold it, so the sums are in a fixed order.
template <class T> INLINE void backward(const Pool &p) {
    const Place own = own_place(p, p.x_lengths);
    if (own.each[0] >= p.batch) return;
    int first[3], last[3];
    UNROLLED for (int axis = 0; axis < 3; axis++) {
        i64 place = own.each[2 + axis] + p.padding[axis], lowest = place - (p.window[axis] - 1) * p.dilation[axis];
        first[axis] = lowest <= 0 ? 0 : (u32)(lowest - 1) / (u32)p.stride[axis] + 1;
        last[axis] = min((i64)((u32)place / (u32)p.stride[axis]), p.y_lengths[axis] - 1);
    }
    Place at = own;
    T total = 0;
    for (at.each[2] = first[0]; at.each[2] <= last[0]; at.each[2]++) {
        for (at.each[3] = first[1]; at.each[3] <= last[1]; at.each[3]++) {
            _Pragma("unroll 1") for (at.each[4] = first[2]; at.each[4] <= last[2]; at.each[4]++) {
                if (integer_at(p.indices.array, at.in(p.indices)) == own.flat(p)) total += load<T>(p.y.array, at.in(p.y));
            }
        }
    }
    blend(p, p.x, own, total);
}
KERNELS(backward, Pool, THREADS)
