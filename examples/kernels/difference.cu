// For cudakernelmux: how far the luma of two cameras differs, in grey. They may have other sizes
// and formats. With "in-frame, previous-frame, out-frame", cudakernel shows motion instead.
//! input-caps: video/x-raw,format={NV12,NV21,NV16,NV61,NV24,I420,YV12,Y42B,Y444,YUY2,UYVY,YVYU,P010_10LE,I420_10LE,GRAY8,GRAY16_LE}
#include <rscuda.h>

__device__ float brightness(const Frame& frame, int x, int y) {
  return (frame.get(x, y) - frame.black()) / (frame.maximum + 1);
}

__global__ void difference(Frame a, Frame b, Frame out) {
  const int x = thread_x(), y = thread_y();
  const float change = brightness(a, x, y) - brightness(b, x * b.width / a.width, y * b.height / a.height);
  out.set(x, y, 0, out.black() + fabsf(change) * (out.maximum + 1));
  for (int c = 1; c < out.components; c++) out.set(x, y, c, out.black(c));
}
