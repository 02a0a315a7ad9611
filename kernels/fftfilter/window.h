// Reads and writes the lines that psf.cu and psf_fft.cu transform.
#pragma once
#include "tables.h"

// `index` counts from the window's first point. An inverse transform is a forward one between two conjugations.
DEVICE Complex given_point(const LinesParams& p, unsigned line, unsigned index) {
  const float* point = p.input + (line * p.given.line_stride + index * p.given.point_stride);
  if (!p.given.is_complex) return {*point, 0};
  const Complex value = fetch(*reinterpret_cast<const Complex*>(point));
  return p.is_inverse ? conjugate(value) : value;
}

DEVICE void store_wanted(const LinesParams& p, unsigned line, unsigned index, Complex value) {
  float* point = p.output + (line * p.wanted.line_stride + index * p.wanted.point_stride);
  const float real = value.re * p.scale + p.offset;
  if (p.wanted.is_complex) store_floats(point, {real, value.im * (p.is_inverse ? -p.scale : p.scale)});
  else *point = real;
}
