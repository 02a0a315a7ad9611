// Darkens the corners, in any video format.
//! input-caps: video/x-raw; video/x-bayer
//! parameters: p,strength=0.6
#include <rscuda.h>

__global__ void vignette(Frame in, Frame out, Parameters p) {
  const int x = thread_x(), y = thread_y();
  const float dx = (x + 0.5f) / in.width - 0.5f, dy = (y + 0.5f) / in.height - 0.5f;
  const float gain = 1 - p.strength * 2 * (dx * dx + dy * dy);
  for (int c = 0; c < in.components; c++) {
    out.set(x, y, c, in.black(c) + gain * (in.get(x, y, c) - in.black(c)));
  }
}
