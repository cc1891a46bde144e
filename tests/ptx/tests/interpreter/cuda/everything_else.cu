// Functions for which the host has no reference. They must load, and run without a fault.
#include <cuda_fp16.h>

#define EACH(f) *out++ = f((float)x); *out++ = f(x);
#define EACH2(f) *out++ = f((float)x, (float)y); *out++ = f(x, y);
#define ROUNDED(f, ...) *out++ = f##_rn(__VA_ARGS__) + f##_rz(__VA_ARGS__) + f##_ru(__VA_ARGS__) + f##_rd(__VA_ARGS__);
#define HALF(f) *out++ = __half2float(h##f(h.x)) + __high2float(h2##f(h));
#define PACKED(f) *out++ = __v##f##2(a, b) ^ __v##f##4(a, b);

extern "C" __global__ void everything(const double* in, double* out, unsigned long long* cell) {
    double x = in[0], y = in[1];
    float u = x, v = y;
    unsigned a = x * 1e8, b = y * 1e8;
    __half2 h = __floats2half2_rn(u, v), g = __lowhigh2highlow(h);
    int n;

    EACH(erf) EACH(erfc) EACH(erfinv) EACH(erfcinv) EACH(erfcx) EACH(lgamma) EACH(tgamma) EACH(normcdf)
    EACH(normcdfinv) EACH(j0) EACH(j1) EACH(y0) EACH(y1) EACH(cyl_bessel_i0) EACH(acosh) EACH(atanh)
    EACH(cospi) EACH(rcbrt) EACH(logb) EACH(ilogb) EACH(llround) EACH(llrint) EACH(nearbyint)
    EACH(isnan) EACH(isinf) EACH(isfinite) EACH(signbit)
    EACH2(remainder) EACH2(nextafter) EACH2(fdim) EACH2(rhypot)
    *out++ = frexpf(u, &n) + frexp(x, &n) + remquof(u, v, &n) + modf(x, &y) + norm3df(u, v, u) + jnf(3, u);
    *out++ = __sinf(u) + __cosf(u) + __tanf(u) + __expf(u) + __logf(u) + __powf(u, v) + __fdividef(u, v);
    *out++ = __saturatef(u) + __frsqrt_rn(u);
    ROUNDED(__fadd, u, v) ROUNDED(__fmaf, u, v, u) ROUNDED(__fmaf_ieee, u, v, u) ROUNDED(__fdiv, u, v)
    ROUNDED(__frcp, u) ROUNDED(__fsqrt, u) ROUNDED(__dmul, x, y) ROUNDED(__ddiv, x, y) ROUNDED(__dsqrt, x)
    ROUNDED(__float2ull, u) ROUNDED(__double2int, x) ROUNDED(__ll2float, a) ROUNDED(__double2float, x)
    ROUNDED(__half2short, h.x) ROUNDED(__half2ull, h.x)

    HALF(sin) HALF(cos) HALF(exp) HALF(exp2) HALF(exp10) HALF(log) HALF(log2) HALF(log10) HALF(rcp)
    HALF(rsqrt) HALF(ceil) HALF(rint) HALF(trunc) HALF(tanh) HALF(tanh_approx)
    *out++ = __low2float(__hfma2_sat(h, g, -h) + __hmax2(h, g) + h / g + __hisnan2(h) + __hcmadd(h, g, h));
    *out++ = __hbeq2(h, g) + __hltu(h.x, h.y) + __hisinf(h.x) + __hle2_mask(h, g) + __half2char_rz(h.x);
    *out++ = __half2float(__double2half(x) + __int2half_rd(a) + __hmin_nan(h.x, h.y) + __shfl_xor_sync(~0u, h.x, 1));

    PACKED(add) PACKED(sub) PACKED(addss) PACKED(subss) PACKED(subus) PACKED(absdiffs) PACKED(absdiffu)
    PACKED(avgs) PACKED(avgu) PACKED(haddu) PACKED(cmpeq) PACKED(cmplts) PACKED(cmpgeu) PACKED(setne)
    PACKED(setgts) PACKED(maxs) PACKED(minu) PACKED(sads) PACKED(sadu)
    *out++ = __vabs2(a) ^ __vabs4(a) ^ __vabsss2(a) ^ __vabsss4(a) ^ __vneg4(a) ^ __vnegss2(a) ^ __vimax3_s16x2(a, b, 1);
    *out++ = __mul24(a, b) + __usad(a, b, a) + __rhadd(a, b) + __fns(a, 0, 2) + __dp4a(a, b, a) + __dp2a_lo(a, b, a);

    *out++ = __syncthreads_count(a) + __syncthreads_and(a) + __syncthreads_or(a) + __all_sync(~0u, a);
    *out++ = __match_any_sync(~0u, x) + __match_all_sync(~0u, a, &n) + __uni_sync(~0u, a) + __ballot_sync(~0u, b);
    *out++ = atomicMax(cell, a) + atomicCAS(cell, a, b) + atomicExch_system(cell, a) + atomicOr_block(cell, b);
    *out++ = atomicAdd((double*)cell, x) + atomicAdd((float*)cell, u) + atomicInc((unsigned*)cell, a);
    *out++ = atomicCAS((unsigned short*)cell, a, b) + __half2float(atomicAdd((__half*)cell, h.x));
    *out++ = __ldg(in) + __ldcs(in) + __ldcv(in) + __isGlobal(in) + __isShared(in) + clock() + clock64();
    __stwt(out, x);
    __threadfence_block();
    __threadfence();
    __threadfence_system();
    __nanosleep(1);
    cell[1] = 1;
}
