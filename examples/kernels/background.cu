// Keeps what differs from a running mean of the scene's luma, and blacks out the rest.
//! input-caps: video/x-raw
//! arguments: in-frame, out-frame, state:model:float2:pixels, parameters
//! parameters: p,rate=0.05,threshold=20
#include <rscuda.h>

__global__ void background(Frame in, Frame out, float2* model, Parameters p) {
  const int x = thread_x(), y = thread_y();
  if (x >= in.width || y >= in.height) return;
  // State starts as zeros, so the sum of the weights is kept beside the weighted sum.
  float2& sums = model[y * in.width + x];
  const float level = in.get(x, y);
  if (sums.y == 0 || fabsf(level - sums.x / sums.y) <= p.threshold) {
    for (int c = 0; c < out.components; c++) out.set(x, y, c, out.black(c));
  }
  sums = {sums.x * (1 - p.rate) + level, sums.y * (1 - p.rate) + 1};
}
