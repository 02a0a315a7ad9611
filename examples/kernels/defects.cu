// Replaces lone hot and dead pixels in grey or Bayer. Stars, lines and lettering stay.
// A defect lies outside the range of its eight neighbours of the same colour, by `threshold` times that range.
//! input-caps: video/x-raw,format={GRAY16_LE,GRAY16_BE,GRAY8}; video/x-bayer
//! arguments: in-frame, out-frame, threshold
//! parameters: p,threshold=1.5
#include <rscuda.h>

__global__ void defects(Frame in, Frame out, float threshold) {
  const int x = thread_x(), y = thread_y(), step = in.components == 4 ? 2 : 1;
  if (x >= in.width || y >= in.height) return;
  // Beyond an edge, the neighbour on the other side stands in.
  const auto inside = [](int at, int offset, int length) { return unsigned(at + offset) < length ? at + offset : at - offset; };
  const auto at = [&](int dx, int dy) { return in.sample(inside(x, dx, in.width), inside(y, dy, in.height)); };
  const float own = at(0, 0);
  float lowest = in.maximum, highest = 0, smoothest = in.maximum + 1, replacement = own;
  for (int k = 0; k < 4; k++) {
    const int dx = k % 3 - 1, dy = k / 3 - 1;
    const float a = at(step * dx, step * dy), b = at(-step * dx, -step * dy);
    lowest = fminf(lowest, fminf(a, b)), highest = fmaxf(highest, fmaxf(a, b));
    // Nearly every pixel leaves here.
    if (lowest <= own && own <= highest) return;
    if (fabsf(a - b) < smoothest) smoothest = fabsf(a - b), replacement = 0.5f * (a + b);
  }
  const float sign = own > highest ? 1 : -1, excess = fmaxf(own - highest, lowest - own);
  if (excess <= threshold * (highest - lowest + 2)) return;

  // Whatever has come through a lens lights the adjacent pixels too: all round it if it is a star, or on one side if it is a line.
  float halo = 0, most = 0, far_lowest = in.maximum, far_highest = 0;
  for (int k = 0; k < 9; k++) {
    const int dx = k % 3 - 1, dy = k / 3 - 1;
    const float far = at(3 * dx, 3 * dy), raised = sign * (at(dx, dy) - far);
    most = fmaxf(most, raised);
    if (k % 2) halo += raised / 4, far_lowest = fminf(far_lowest, far), far_highest = fmaxf(far_highest, far);
  }
  if (halo > fmaxf(0.03f * excess, far_highest - far_lowest) || most > 0.5f * excess + highest - lowest) return;

  // The dot of an i has its letter near it.
  int alike = 0;
  for (int k = 0; k < 49; k++) alike += k != 24 && sign * (own - at(step * (k % 7 - 3), step * (k / 7 - 3))) < 0.25f * excess;
  if (alike < 2) out.set_sample(x, y, replacement);
}
