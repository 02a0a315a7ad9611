// How a sample differs from its four neighbours. src/elements/fftfilter/repair/notches/search.rs says what that is for.
#pragma once
#include "samples.h"

struct Texture {
  float level, laplacian, roughness;

  template <class Word>
  DEVICE Texture(const Components& all, const Component& input, Word word, int x, int y) {
    const auto at = [&](int dx, int dy) {
      return float(input.load(word, clamp(x + dx, 0, all.width - 1), clamp(y + dy, 0, all.height - 1)));
    };
    level = at(0, 0);
    const float a = at(-1, 0) - level, b = at(1, 0) - level, c = at(0, -1) - level, d = at(0, 1) - level;
    laplacian = a + b + c + d;
    roughness = sqrt(a * a + b * b + c * c + d * d + 2);
  }
};
