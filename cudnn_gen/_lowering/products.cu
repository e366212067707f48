// Matrix products on any strides, for float32 without TF32 and for the shapes that cuDNN refuses.

#include "kernels.cuh"

enum { SIDE = 16, THREADS = SIDE * SIDE, DEPTH = 16, DOT_THREADS = 1024 };

// Its lines are the rows of the left factor, or the columns of the right one.
struct Factor {
    Array array;
    i64 lines, batch_stride, line_stride, term_stride;
};

struct Product {
    Array target;  // dense; it gets one result for each blockIdx.y, of `span` terms
    Factor left, right;
    i64 batch, terms, span;
};

// A thread's share of some lines of a factor, DEPTH terms at a time.
template <class T, int LINES> struct Share {
    enum { COUNT = LINES * DEPTH / THREADS };
    T values[COUNT];
    int line, term, line_step, term_step;  // neighbouring threads read neighbours in memory

    __device__ Share(const Factor &f) {
        bool is_along_terms = f.term_stride == 1;
        line = is_along_terms ? threadIdx.x / DEPTH : threadIdx.x % LINES, line_step = is_along_terms ? THREADS / DEPTH : 0;
        term = is_along_terms ? threadIdx.x % DEPTH : threadIdx.x / LINES, term_step = is_along_terms ? 0 : THREADS / LINES;
    }

    __device__ void fetch(const Factor &f, i64 matrix, int first_line, int first_term, int terms) {
        i64 index = matrix * f.batch_stride + (first_line + line) * f.line_stride + (first_term + term) * f.term_stride;
        i64 step = line_step * f.line_stride + term_step * f.term_stride;
        int lines_left = f.lines - first_line - line, terms_left = terms - first_term - term;
        auto is_inside = [&](int i) { return i * line_step < lines_left && i * term_step < terms_left; };
        if (f.array.type >= FLOAT32) {
            UNROLLED for (int i = 0; i < COUNT; i++) values[i] = is_inside(i) ? ((const T *)f.array.address)[index + i * step] : 0;
        } else {
            UNROLLED for (int i = 0; i < COUNT; i++) {
                u16 bits = is_inside(i) ? ((const u16 *)f.array.address)[index + i * step] : 0;
                values[i] = f.array.type == FLOAT16 ? widened(Half{bits}) : widened(BFloat{bits});
            }
        }
    }

    __device__ void put(T (&tile)[DEPTH][LINES + 4]) const {
        UNROLLED for (int i = 0; i < COUNT; i++) tile[term + i * term_step][line + i * line_step] = values[i];
    }
};

// A block computes a square of the result, and a thread two runs of rows by two runs of columns.
template <class T> INLINE void tiles(const Product &p) {
    enum { RUN = 16 / sizeof(T), LINES = 2 * RUN * SIDE };
    __shared__ __align__(16) T left[DEPTH][LINES + 4], right[DEPTH][LINES + 4];
    u32 across = (p.right.lines + LINES - 1) / LINES, down = (p.left.lines + LINES - 1) / LINES;
    int first_column = blockIdx.x % across * LINES, first_row = blockIdx.x / across % down * LINES;
    int column = threadIdx.x % SIDE * RUN, row = threadIdx.x / SIDE * RUN;
    i64 matrix = blockIdx.x / across / down, start = blockIdx.y * p.span, end = min(start + p.span, p.terms);

    Share<T, LINES> a(p.left), b(p.right);
    T sums[2][RUN][2][RUN] = {};
    for (i64 first = start - DEPTH; first < end; first += DEPTH) {
        if (first + DEPTH < end) {  // the next terms arrive while these are added up
            a.fetch(p.left, matrix, first_row, first + DEPTH, end);
            b.fetch(p.right, matrix, first_column, first + DEPTH, end);
        }
        _Pragma("unroll 4") for (int k = first < start ? DEPTH : 0; k < DEPTH; k++) {
            T x[2][RUN], y[2][RUN];
            UNROLLED for (int h = 0; h < 2; h++) {
                read<T>(x[h], left[k], h * LINES / 2 + row), read<T>(y[h], right[k], h * LINES / 2 + column);
            }
            UNROLLED for (int i = 0; i < 2 * RUN; i++) UNROLLED for (int j = 0; j < 2 * RUN; j++) {
                sums[i / RUN][i % RUN][j / RUN][j % RUN] += x[i / RUN][i % RUN] * y[j / RUN][j % RUN];
            }
        }
        __syncthreads();
        a.put(left), b.put(right);
        __syncthreads();
    }
    matrix += blockIdx.y * p.batch;
    // The sums leave through shared memory, so that neighbouring threads write neighbours.
    UNROLLED for (int i = 0; i < 2 * RUN; i++) {
        UNROLLED for (int h = 0; h < 2; h++) write<T>(left[row / RUN], h * LINES / 2 + column, sums[i / RUN][i % RUN][h]);
        __syncthreads();
        _Pragma("unroll 1") for (int own = threadIdx.x; own < SIDE * LINES; own += THREADS) {
            i64 m = (i64)first_row + i / RUN * LINES / 2 + own / LINES * RUN + i % RUN, n = (i64)first_column + own % LINES;
            if (m < p.left.lines && n < p.right.lines) store(p.target, (matrix * p.left.lines + m) * p.right.lines + n, left[own / LINES][own % LINES]);
        }
        __syncthreads();
    }
}
extern "C" __global__ __launch_bounds__(THREADS, 2) void tiles_float(const Product p) { tiles<float>(p); }
extern "C" __global__ __launch_bounds__(THREADS, 2) void tiles_double(const Product p) { tiles<double>(p); }

// For a small or narrow result: the threads that share a threadIdx.x add up one element.
template <class T> INLINE void dots(const Product &p) {
    __shared__ T of_threads[DOT_THREADS];
    u32 result = blockIdx.x * blockDim.x + threadIdx.x, own = threadIdx.y * blockDim.x + threadIdx.x;
    u32 column = result % (u32)p.right.lines, rest = result / (u32)p.right.lines;
    u32 row = rest % (u32)p.left.lines, matrix = rest / (u32)p.left.lines;
    i64 a = matrix * p.left.batch_stride + row * p.left.line_stride;
    i64 b = matrix * p.right.batch_stride + column * p.right.line_stride;
    i64 start = blockIdx.y * p.span, end = matrix < p.batch ? min(start + p.span, p.terms) : 0;
    T sum = 0;
    if (p.left.array.type >= FLOAT32) {
        _Pragma("unroll 4") for (i64 k = start + threadIdx.y; k < end; k += blockDim.y) {
            sum += ((const T *)p.left.array.address)[a + k * p.left.term_stride] * ((const T *)p.right.array.address)[b + k * p.right.term_stride];
        }
    } else {
        for (i64 k = start + threadIdx.y; k < end; k += blockDim.y) {
            sum += load<T>(p.left.array, a + k * p.left.term_stride) * load<T>(p.right.array, b + k * p.right.term_stride);
        }
    }
    for (u32 half = blockDim.y / 2; half; half /= 2) {
        of_threads[own] = sum;
        __syncthreads();
        if (threadIdx.y < half) sum += of_threads[own + half * blockDim.x];
        __syncthreads();
    }
    if (matrix < p.batch && !threadIdx.y) store(p.target, blockIdx.y * p.batch * p.left.lines * p.right.lines + result, sum);
}
KERNELS(dots, Product, DOT_THREADS)
