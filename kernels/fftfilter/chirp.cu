// The exact filter for frames of any size. cosine.h is faster for those that it takes. Built once a LENGTH.
//
// A mirrored picture repeats after twice its size, and its spectrum is its cosine transform.
// Bluestein's chirp turns that transform, of any length, into a convolution, which is done here
// in sections. src/elements/fftfilter/filter/plan/chirp.rs explains them. blockIdx.x is the line, and
// blockIdx.z counts components.
#include "line_fft.h"
#include "tables.h"

// Calls store(j, place, make(j, place)) for each j whose point of this thread is in the section, with that point's place
// in the line. `make` gets a place for the other points too, so that its loads need no branch and wait together.
template <class Make, class Store>
DEVICE void visit_section(const Sections& sections, int section, Make make, Store store) {
  constexpr int kTogether = 8;
  const unsigned start = sections.first + section * sections.length, count = umin(sections.length, sections.end - start);
  const auto visit_from = [&](int first) {
    const auto point = [&](int j) { return opaque(threadIdx.x) + (first + j) * kLineThreads; };
    decltype(make(0, 0)) made[kTogether];
    UNROLL for (int j = 0; j < kTogether; j++) made[j] = make(first + j, start + umin(point(j), count - 1));
    UNROLL for (int j = 0; j < kTogether; j++) {
      if (point(j) < count) store(first + j, start + point(j), made[j]);
    }
  };
  visit_from(0);
  if (count > kTogether * kLineThreads) visit_from(kTogether);
}

// Calls store(k, finish(k, sum over n of load(n) conj(plain[k - n]))) for this thread's outputs k. A single given
// section is transformed once, and serves all those that are wanted. Otherwise blockIdx.y is the one that is wanted.
template <class Load, class Finish, class Store>
DEVICE void convolve_with_chirp(const Chirp& chirp, Complex* shared, Load load, Finish finish, Store store) {
  const int t = threadIdx.x, first = blockIdx.y, end = chirp.given.count == 1 ? chirp.wanted.count : first + 1;
  Complex v[16];
  NO_UNROLL for (int wanted = first; wanted < end; wanted++) {
    Complex sum[16] = {};
    NO_UNROLL for (int given = 0; given < chirp.given.count; given++) {
      if (wanted == first) {
        UNROLL for (int j = 0; j < 16; j++) v[j] = {};
        visit_section(chirp.given, given, [&](int, int n) { return load(n); }, [&](int j, int, Complex value) { v[j] = value; });
        line_fft<1>(v, t, shared);
        barrier();
      }
      const Complex* spectrum = chirp.spectra + (wanted * chirp.given.count + given) * kLength + t;
      UNROLL for (int j = 0; j < 16; j++) sum[j] = sum[j] + v[j] * fetch(spectrum[j * kLineThreads]);
    }
    line_inverse_fft<1>(sum, t, shared);
    barrier();
    visit_section(chirp.wanted, wanted, [&](int j, int k) { return finish(k, sum[j]); }, [&](int, int k, auto value) { store(k, value); });
  }
}

// Where the arrays hold the column that is `x` after the first.
DEVICE unsigned column_start(const ChirpParams& p, unsigned x) { return (blockIdx.z * p.columns + x) * p.input.height; }

// Of either size without a branch: a byte is read twice.
DEVICE float level_at(const ChirpParams& p, const u8* row, unsigned x) {
  const u8* const at = stepped(row, p.input.pixel_bytes, x);
  const unsigned is_wide = p.input.sample_bytes - 1;
  return (at[0] | at[is_wide] << 8 * is_wide) >> p.input.shift;
}

KERNEL(chirp_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned y = blockIdx.x;
  const u8* const row = Component(p.input, p.first_component + blockIdx.z).address(0, y);
  convolve_with_chirp(
      p.chirp, shared, [&](int x) { return fetch(p.chirp.plain[x]) * level_at(p, row, x); },
      [&](int k, Complex sum) { return (sum * fetch(p.chirp.shifted[k])).re; },
      [&](int k, float cosine) { p.cosines_across[column_start(p, k - p.first_column) + y] = cosine; });
}

KERNEL(chirp_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned column = column_start(p, blockIdx.x);
  convolve_with_chirp(
      p.chirp, shared, [&](int y) { return fetch(p.chirp.plain[y]) * p.cosines_across[column + y]; },
      // Frequency zero is its own negative, and both signs are summed below.
      [&](int k, Complex sum) { return (sum * fetch(p.chirp.shifted[k])).re * (k ? 1.0f : 0.5f); },
      [&](int k, float cosine) { p.cosines[column + k] = cosine; });
}

// The response need not be even, so positive and negative frequencies go separately.
KERNEL(respond_columns, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned column = column_start(p, blockIdx.x);
  NO_UNROLL for (int is_negative = 0; is_negative < 2; is_negative++) {
    const auto load = [&](int k) {
      const Complex gain = entry_at(p.response, p.first_column + blockIdx.x, is_negative && k ? p.response.height - k : k);
      return (is_negative ? gain : conjugate(gain)) * fetch(p.chirp.shifted[k]) * p.cosines[column + k];
    };
    const auto finish = [&](int y, Complex sum) {
      const Complex part = sum * fetch(p.chirp.plain[y]), earlier = fetch(p.filtered[column + y]);
      return is_negative ? earlier + part : conjugate(part);
    };
    convolve_with_chirp(p.chirp, shared, load, finish, [&](int y, Complex result) { p.filtered[column + y] = result; });
  }
}

KERNEL(restore_rows, 128) {
  SHARED(Complex, shared, kLineShared);
  const unsigned component = p.first_component + blockIdx.z, y = blockIdx.x;
  const u8* const row = Component(p.input, component).address(0, y);
  const Component output(p.output, component);
  const float bias = level_of(p.bias, component);
  // Mirroring doubles the spectrum on each axis, and negative frequencies double it again.
  const auto load = [&](int k) {
    return conjugate(fetch(p.filtered[column_start(p, k - p.first_column) + y])) * fetch(p.chirp.shifted[k]) * (k ? 8.0f : 4.0f);
  };
  const auto finish = [&](int x, Complex sum) { return (sum * fetch(p.chirp.plain[x])).re + bias + p.own * level_at(p, row, x); };
  convolve_with_chirp(p.chirp, shared, load, finish, [&](int x, float level) {
    with_word_type(p.output, [&](auto word) { output.store(word, output.address(x, y), level); });
  });
}
