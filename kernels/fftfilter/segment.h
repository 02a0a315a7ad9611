// Reads and writes the lines that psf.cu and psf_fft.cu transform.
#pragma once
#include "tables.h"

// `index` counts from the segment's first point. A real point comes as both parts, which takes no branch.
DEVICE Complex load_given(const LinesParams& p, unsigned line, unsigned index) {
  const float* point = p.input + (line * p.given.line_stride + index * p.given.point_stride);
  return {point[0], point[p.given.is_complex]};
}

// What the transform takes for that. An inverse transform is a forward one between two conjugations.
DEVICE Complex as_given(const LinesParams& p, Complex loaded) {
  return {loaded.re, loaded.im * (!p.given.is_complex ? 0.0f : p.is_inverse ? -1.0f : 1.0f)};
}

DEVICE void store_wanted(const LinesParams& p, unsigned line, unsigned index, Complex value) {
  float* point = p.output + (line * p.wanted.line_stride + index * p.wanted.point_stride);
  const float real = value.re * p.scale + p.offset;
  if (p.wanted.is_complex) store_floats(point, {real, value.im * (p.is_inverse ? -p.scale : p.scale)});
  else *point = real;
}
