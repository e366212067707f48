// Converts up to four dense vectors of one length, each from its source's type to its target's.

#include "kernels.cuh"

enum { THREADS = 256, VECTORS = 4 };

struct Conversions {
    i64 length;
    struct { Array target, source; } vectors[VECTORS];
};

// The grid has a row of blocks for each vector.
extern "C" __global__ __launch_bounds__(THREADS) void convert(const Conversions c) {
    i64 index = (i64)blockIdx.x * THREADS + threadIdx.x;
    Array target = c.vectors[blockIdx.y].target, source = c.vectors[blockIdx.y].source;
    if (index < c.length) store(target, index, load<float>(source, index));
}
