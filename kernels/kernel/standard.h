// NVRTC has no standard library. This stands in for the headers that kernels commonly include.
#pragma once

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t, ushort;
typedef int int32_t;
typedef unsigned int uint32_t, uint;
// As NVIDIA's own headers have them under NVRTC.
typedef long long int64_t, intptr_t;
typedef unsigned long long uint64_t, uintptr_t;
typedef unsigned long ulong;

#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295u
#define INT64_MIN (-9223372036854775807ll - 1)
#define INT64_MAX 9223372036854775807ll
#define UINT64_MAX 18446744073709551615ull
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define LLONG_MIN (-9223372036854775807ll - 1)
#define LLONG_MAX 9223372036854775807ll
#define ULLONG_MAX 18446744073709551615ull

#define FLT_MIN 1.17549435e-38f
#define FLT_MAX 3.40282347e38f
#define FLT_EPSILON 1.19209290e-7f
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308
#define DBL_EPSILON 2.220446049250313e-16
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fffffff)
#define M_E 2.718281828459045
#define M_LN2 0.6931471805599453
#define M_PI 3.141592653589793
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_SQRT2 1.4142135623730951

#define RSCUDA_MATH_FUNCTIONS(each)                                                                \
  each(acos) each(asin) each(atan) each(atan2) each(cbrt) each(ceil) each(copysign) each(cos)      \
  each(cosh) each(erf) each(exp) each(exp2) each(fabs) each(floor) each(fma) each(fmax) each(fmin) \
  each(fmod) each(hypot) each(log) each(log10) each(log2) each(pow) each(rint) each(round)         \
  each(sin) each(sinh) each(sqrt) each(tan) each(tanh) each(trunc)

namespace std {
#define RSCUDA_USING(name) using ::name;
RSCUDA_MATH_FUNCTIONS(RSCUDA_USING)
using ::memcpy; using ::memset;
using ::abs; using ::isinf; using ::isnan; using ::size_t;
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
}
