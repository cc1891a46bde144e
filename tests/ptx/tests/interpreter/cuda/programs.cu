#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void

KERNEL __launch_bounds__(64) matrix_product(const float* a, const float* b, float* c) {
    const int n = 24;
    __shared__ float left[8][8], right[8][8];
    int x = threadIdx.x % 8, y = threadIdx.x / 8;
    int column = blockIdx.x % 3 * 8 + x, row = blockIdx.x / 3 * 8 + y;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 8) {
        left[y][x] = a[row * n + tile + x];
        right[y][x] = b[(tile + y) * n + column];
        __syncthreads();
        for (int k = 0; k < 8; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL prefix_sum(unsigned long long* data) {
    extern __shared__ unsigned long long totals[];
    unsigned long long value = data[threadIdx.x];
    for (int step = 1; step < warpSize; step *= 2) {
        unsigned long long other = __shfl_up_sync(~0u, value, step);
        if (threadIdx.x % 32 >= step) value += other;
    }
    if (threadIdx.x % 32 == 31) totals[threadIdx.x / 32] = value;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; warp++) value += totals[warp];
    data[threadIdx.x] = value;
}

KERNEL histogram(const uchar4* data, unsigned* counts) {
    __shared__ unsigned bins[256];
    bins[threadIdx.x] = 0;
    __syncthreads();
    uchar4 four = data[blockIdx.x * blockDim.x + threadIdx.x];
    unsigned char all[] = {four.x, four.y, four.z, four.w};
    for (unsigned char bin : all) atomicAdd(&bins[bin], 1);
    __syncthreads();
    atomicAdd(&counts[threadIdx.x], bins[threadIdx.x]);
}

KERNEL diverge(unsigned* out) {
    unsigned seen = 0;
    for (unsigned turn = 0; turn <= out[threadIdx.x]; turn++)
        if (turn == out[threadIdx.x]) seen = __activemask();
    out[threadIdx.x] = __popc(seen) + 100 * __popc(__activemask());
}

struct Mixed {
    char tag;
    double weight;
    short steps[3];
};

__constant__ int primes[4] = {2, 3, 5, 7};
__managed__ int squares[4] = {0, 1, 4, 9};

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ int negate(int n) { return -n; }
__device__ int (*functions[2])(int) = {fibonacci, negate};

__device__ __noinline__ Mixed advance(Mixed mixed, int which) {
    mixed.steps[which] += mixed.tag;
    return mixed;
}

__device__ __noinline__ int read(const int* anywhere, int at) { return anywhere[at]; }

KERNEL calls(Mixed mixed, int* out) {
    __shared__ int shared[4];
    int t = threadIdx.x, local[4] = {t, t + 10, t + 20, t + 30};
    shared[t] = 50 + t;
    __syncwarp(0xf);
    out += 6 * t;
    out[0] = functions[t % 2](t + 10);
    out[1] = advance(mixed, t % 3).steps[t % 3] * mixed.weight;
    out[2] = read(primes, t);
    out[3] = read(squares, t);
    out[4] = read(shared, 3 - t);
    out[5] = read(local, t);
}

KERNEL positions(uint4* out) {
    unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x, lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[block * blockDim.x * blockDim.y * blockDim.z + thread] = {block, thread, lane, gridDim.z};
}

KERNEL integers(const long long* in, long long* out) {
    long long a = in[2 * threadIdx.x], b = in[2 * threadIdx.x + 1];
    out += 12 * threadIdx.x;
    *out++ = a / b;
    *out++ = (unsigned long long)a % 1000003;
    *out++ = (int)a / 7;
    *out++ = (short)a % (short)(b | 1);
    *out++ = __mul64hi(a, b);
    *out++ = ((unsigned __int128)a * (unsigned long long)b + a) >> 70;
    *out++ = __clzll(a) + 100 * __ffsll(a) + 10000 * __popcll(a);
    *out++ = __brevll(a);
    *out++ = __funnelshift_l(a, a, b);
    *out++ = __byte_perm(a, 0, 0x0123);
    *out++ = __vaddus4(a, b);
    *out++ = __vabsdiffu4(a, b);
}

KERNEL halves(const __half2* in, __half2* out, __half2* total) {
    __half2 a = in[2 * threadIdx.x], b = in[2 * threadIdx.x + 1];
    out += 4 * threadIdx.x;
    out[0] = a * b;
    out[1] = __hgt2(a, b);
    out[2] = __halves2half2(a.y / b.x, hfloor(a.x));
    out[3] = h2sqrt(__habs2(a));
    atomicAdd(total, __floats2half2_rn(1, 2));
}

KERNEL checked(const int* value) {
    if (*value == 1) printf("%s %5.2f %04x %lld%%\n", "printf:", 0.5, 255, -1ll);
    assert(*value < 2);
}
