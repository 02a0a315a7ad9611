// Lets an expression mix integers and floats, as in min(v, 200) or sin(x), which CUDA's own
// overloads find ambiguous.
#include <math.h>

namespace expression_scope {

#define RSCUDA_IN_REALS(name)                        \
  template <class... Numbers>                        \
  __device__ inline Real name(Numbers... numbers) {  \
    return ::name(Real(numbers)...);                 \
  }
RSCUDA_MATH_FUNCTIONS(RSCUDA_IN_REALS)

template <class A, class B>
__device__ inline auto min(A a, B b) -> decltype(a + b) { return a < b ? a : b; }
template <class A, class B>
__device__ inline auto max(A a, B b) -> decltype(a + b) { return a > b ? a : b; }

constexpr Real pi = M_PI;
__device__ inline Real clamp(Real value, Real lowest, Real highest) { return fmin(fmax(value, lowest), highest); }
__device__ inline Real mix(Real from, Real to, Real share) { return from + (to - from) * share; }

}  // namespace expression_scope
