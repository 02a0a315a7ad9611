// The exact filter for frames of any size. cosine.h is faster for those that it takes. Built once a LENGTH.
//
// A mirrored picture repeats after twice its size, and its spectrum is its cosine transform.
// Bluestein's chirp turns that transform, of any length, into a convolution, which is done here
// in sections. src/elements/fftfilter/plan/chirp.rs explains them. blockIdx.x is the line.
#include "line_fft.h"
#include "tables.h"

// Calls `visit` with each j for which thread t's point is in the section, and that point's place in the line.
template <class Visit>
DEVICE void visit_section(const Sections& sections, int section, Visit visit) {
  const int start = sections.first + section * sections.length, count = lesser(sections.length, sections.end - start);
  UNROLL for (int j = 0; j < 16; j++) {
    const int point = threadIdx.x + j * kLineThreads;
    if (point < count) visit(j, start + point);
  }
}

// Calls emit(k, sum over n of load(n) conj(plain[k - n])) for this thread's outputs k. A single given section is
// transformed once, and serves all those that are wanted. Otherwise blockIdx.y is the one that is wanted.
template <class Load, class Emit>
DEVICE void convolve_with_chirp(const Chirp& chirp, Complex* shared, Load load, Emit emit) {
  const int t = threadIdx.x, first = blockIdx.y, end = chirp.given.count == 1 ? chirp.wanted.count : first + 1;
  Complex v[16];
  NO_UNROLL for (int wanted = first; wanted < end; wanted++) {
    Complex sum[16] = {};
    NO_UNROLL for (int given = 0; given < chirp.given.count; given++) {
      if (wanted == first) {
        UNROLL for (int j = 0; j < 16; j++) v[j] = {};
        visit_section(chirp.given, given, [&](int j, int n) { v[j] = load(n); });
        line_fft<1>(v, t, shared);
        barrier();
      }
      const Complex* spectrum = chirp.spectra + (wanted * chirp.given.count + given) * kLength + t;
      UNROLL for (int j = 0; j < 16; j++) sum[j] = sum[j] + v[j] * fetch(spectrum[j * kLineThreads]);
    }
    line_inverse_fft<1>(sum, t, shared);
    barrier();
    visit_section(chirp.wanted, wanted, [&](int j, int k) { emit(k, sum[j]); });
  }
}

KERNEL(chirp_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const Component input(p.input, p.component);
  const unsigned y = blockIdx.x;
  const auto level = [&](int x) { return p.input.sample_bytes == 1 ? input.load(u8(), x, y) : input.load(u16(), x, y); };
  convolve_with_chirp(p.chirp, shared, [&](int x) { return fetch(p.chirp.plain[x]) * level(x); }, [&](int k, Complex sum) {
    p.cosines_across[(k - p.first_column) * p.input.height + y] = (sum * fetch(p.chirp.shifted[k])).re;
  });
}

KERNEL(chirp_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned column = blockIdx.x * p.input.height;
  const auto load = [&](int y) { return fetch(p.chirp.plain[y]) * p.cosines_across[column + y]; };
  convolve_with_chirp(p.chirp, shared, load, [&](int k, Complex sum) {
    // Frequency zero is its own negative, and both signs are summed below.
    p.cosines[column + k] = (sum * fetch(p.chirp.shifted[k])).re * (k ? 1.0f : 0.5f);
  });
}

// The response need not be even, so positive and negative frequencies go separately.
KERNEL(respond_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned x = blockIdx.x;
  NO_UNROLL for (int is_negative = 0; is_negative < 2; is_negative++) {
    const auto load = [&](int k) {
      const Complex gain = entry_at(p.response, p.first_column + x, is_negative && k ? p.response.height - k : k);
      return (is_negative ? gain : conjugate(gain)) * fetch(p.chirp.shifted[k]) * p.cosines[x * p.input.height + k];
    };
    convolve_with_chirp(p.chirp, shared, load, [&](int y, Complex sum) {
      Complex& result = p.filtered[x * p.input.height + y];
      const Complex part = sum * fetch(p.chirp.plain[y]);
      result = is_negative ? result + part : conjugate(part);
    });
  }
}

KERNEL(restore_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const Component input(p.input, p.component), output(p.output, p.component);
  const unsigned y = blockIdx.x;
  const float bias = level_of(p.bias, p.component);
  // Mirroring doubles the spectrum on each axis, and negative frequencies double it again.
  const auto load = [&](int k) {
    return conjugate(fetch(p.filtered[(k - p.first_column) * p.output.height + y])) * fetch(p.chirp.shifted[k]) * (k ? 8.0f : 4.0f);
  };
  convolve_with_chirp(p.chirp, shared, load, [&](int x, Complex sum) {
    const float value = (sum * fetch(p.chirp.plain[x])).re + bias;
    with_word_type(p.output, [&](auto word) {
      output.store(word, output.address(x, y), p.own == 0 ? value : value + p.own * input.load(word, x, y));
    });
  });
}
