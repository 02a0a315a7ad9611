// A separable blur of luma in two passes, with an array of floats between them.
//! input-caps: video/x-raw,format={NV12,NV21,NV16,NV61,NV24,I420,YV12,Y42B,Y444,YUY2,UYVY,YVYU,P010_10LE,I420_10LE,GRAY8,GRAY16_LE}
//! function: across; down
//! arguments: in-frame, state:rows:f32:pixels; state:rows, out-frame
//! parameters: p,weights=<1,4,6,4,1>
#include <rscuda.h>

#ifndef RADIUS
#define RADIUS 2
#endif

__constant__ float weights[2 * RADIUS + 1];

__global__ void across(Frame in, float* rows) {
  const int x = thread_x(), y = thread_y();
  if (x >= in.width || y >= in.height) return;
  float sum = 0;
  for (int i = -RADIUS; i <= RADIUS; i++) sum += weights[i + RADIUS] * in.get(x + i, y);
  rows[y * in.width + x] = sum;
}

__global__ void down(const float* rows, Frame out) {
  const int x = thread_x(), y = thread_y();
  if (x >= out.width || y >= out.height) return;
  float sum = 0, total = 0;
  for (int i = -RADIUS; i <= RADIUS; i++) {
    sum += weights[i + RADIUS] * rows[min(max(y + i, 0), out.height - 1) * out.width + x];
    total += weights[i + RADIUS];
  }
  out.set(x, y, 0, sum / (total * total));
}
