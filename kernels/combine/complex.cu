// Products and quotients of complex numbers, rounded step by step as src/elements/combine/complex.rs does.
#include "elementwise.h"
#include <combine_interface.h>

template <class Real>
struct Number {
  Real re, im;
};

template <class Real>
DEVICE Real magnitude(Real x) { return x < 0 ? -x : x; }

// Smith's method, as in NumPy. The divisor's square would overflow or vanish long before the quotient does.
template <class Real>
DEVICE Number<Real> over(Number<Real> a, Number<Real> b) {
  if (b.re == 0 && b.im == 0) return {divide(a.re, Real(0)), divide(a.im, Real(0))};
  if (magnitude(b.re) < magnitude(b.im)) a = {a.im, -a.re}, b = {b.im, -b.re};
  const Real ratio = divide(b.im, b.re), divisor = add(b.re, multiply(b.im, ratio));
  return {divide(add(a.re, multiply(a.im, ratio)), divisor), divide(add(a.im, -multiply(a.re, ratio)), divisor)};
}

template <class Real>
DEVICE void combine_number(const CombineParams<Real>& p) {
  using Code = Coding<Stored, Real>;
  const unsigned first = 2 * thread_x();
  if (first >= p.row_samples) return;
  const auto term = [&](unsigned k) {
    const Stored* parts = reinterpret_cast<const Stored*>(p.input[k] + 0) + first;
    const auto part = [&](int i) { return multiply(p.weight[k], add(Code::decode(p, parts[i]), -p.zero[0])); };
    return Number<Real>{part(0), part(1)};
  };
  Number<Real> a = term(0);
  NO_UNROLL for (unsigned k = 1; k < p.inputs; k++) {
    Number<Real> b = term(k);
    if (p.operation == CORRELATE) b.im = -b.im;
    if (p.operation == DIVIDE) a = over(a, b);
    else a = {add(multiply(a.re, b.re), -multiply(a.im, b.im)), add(multiply(a.re, b.im), multiply(a.im, b.re))};
  }
  Stored* const output = reinterpret_cast<Stored*>(p.output + 0) + first;
  const auto encoded = [&](Real part, Real constant) { return Code::encode(p, add(Stored(1) / 2 == 0 && part != part ? 0 : part, constant)); };
  output[0] = encoded(a.re, p.constant[0]);
  output[1] = encoded(a.im, p.constant[1]);
}

#ifdef combine_complex_params
KERNEL(combine_complex, 42) { combine_number(p); }
#else
KERNEL(combine_double_complex, 64) { combine_number(p); }
#endif
