// The exact filter for frames of any size. cosine.h is faster for those that it takes. Built once a LENGTH.
//
// A mirrored picture repeats after twice its size, and its spectrum is its cosine transform.
// Bluestein's chirp turns that transform, of any length, into a convolution, which is done here
// in sections of LENGTH / 2 points. blockIdx.x is the line and blockIdx.y counts output sections.
#include "line_fft.h"
#include "tables.h"

constexpr int kSection = kLength / 2;

struct Span {
  int first, count;

  DEVICE bool has(int point) const { return unsigned(point - first) < unsigned(count); }
};

// Calls emit(k, sum over n of load(n) conj(plain[k - n])) for those of this thread's eight outputs k that are wanted.
template <class Load, class Emit>
DEVICE void convolve_with_chirp(const Chirp& chirp, Span given, Span wanted, Complex* shared, Load load, Emit emit) {
  const int t = threadIdx.x, own_section = wanted.first / kSection + blockIdx.y;
  Complex sum[16] = {};
  NO_UNROLL for (int section = given.first / kSection; section * kSection < given.first + given.count; section++) {
    Complex v[16] = {};
    UNROLL for (int j = 0; j < 8; j++) {
      const int n = section * kSection + t + j * kLineThreads;
      if (given.has(n)) v[j] = load(n);
    }
    line_fft<1>(v, t, shared);
    const Complex* spectrum = chirp.spectra + (own_section + chirp.sections - 1 - section) * kLength + t;
    UNROLL for (int j = 0; j < 16; j++) sum[j] = sum[j] + v[j] * fetch(spectrum[j * kLineThreads]);
    barrier();
  }
  line_inverse_fft<1>(sum, t, shared);
  barrier();
  UNROLL for (int j = 0; j < 8; j++) {
    const int k = own_section * kSection + t + j * kLineThreads;
    if (wanted.has(k)) emit(k, sum[j]);
  }
}

DEVICE float level_at(const ChirpParams& p, unsigned x, unsigned y) {
  const Component input(p.input, p.component);
  return p.input.sample_bytes == 1 ? input.load(u8(), x, y) : input.load(u16(), x, y);
}

KERNEL(chirp_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned y = blockIdx.x;
  const auto load = [&](int x) { return p.chirp.plain[x] * level_at(p, x, y); };
  convolve_with_chirp(p.chirp, {0, p.input.width}, {p.first_column, p.columns}, shared, load, [&](int k, Complex sum) {
    p.cosines_across[(k - p.first_column) * p.input.height + y] = (sum * p.chirp.shifted[k]).re;
  });
}

KERNEL(chirp_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned column = blockIdx.x * p.input.height;
  const auto load = [&](int y) { return p.chirp.plain[y] * p.cosines_across[column + y]; };
  convolve_with_chirp(p.chirp, {0, p.input.height}, {0, p.input.height}, shared, load, [&](int k, Complex sum) {
    // Frequency zero is its own negative, and both signs are summed below.
    p.cosines[column + k] = (sum * p.chirp.shifted[k]).re * (k ? 1.0f : 0.5f);
  });
}

// The response need not be even, so positive and negative frequencies go separately.
KERNEL(respond_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned x = blockIdx.x;
  NO_UNROLL for (int is_negative = 0; is_negative < 2; is_negative++) {
    const auto load = [&](int k) {
      const Complex gain = entry_at(p.response, p.first_column + x, is_negative && k ? p.response.height - k : k);
      return (is_negative ? gain : conjugate(gain)) * p.chirp.shifted[k] * p.cosines[x * p.input.height + k];
    };
    convolve_with_chirp(p.chirp, {0, p.input.height}, {0, p.input.height}, shared, load, [&](int y, Complex sum) {
      Complex& result = p.filtered[x * p.input.height + y];
      const Complex part = sum * p.chirp.plain[y];
      result = is_negative ? result + part : conjugate(part);
    });
  }
}

KERNEL(restore_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const Component output(p.output, p.component);
  const unsigned y = blockIdx.x;
  const float bias = level_of(p.bias, p.component);
  // Mirroring doubles the spectrum on each axis, and negative frequencies double it again.
  const auto load = [&](int k) {
    return conjugate(fetch(p.filtered[(k - p.first_column) * p.output.height + y])) * p.chirp.shifted[k] * (k ? 8.0f : 4.0f);
  };
  convolve_with_chirp(p.chirp, {p.first_column, p.columns}, {0, p.input.width}, shared, load, [&](int x, Complex sum) {
    const float value = (sum * p.chirp.plain[x]).re + bias + (p.own != 0 ? p.own * level_at(p, x, y) : 0);
    with_word_type(p.output, [&](auto word) { output.store(word, output.address(x, y), value); });
  });
}
