// Sobel edges of luma, in grey, for YUV or grey video.
//! input-caps: video/x-raw,format={NV12,NV21,NV16,NV61,NV24,I420,YV12,Y42B,Y444,YUY2,UYVY,YVYU,P010_10LE,I420_10LE,GRAY8,GRAY16_LE}
#include <rscuda.h>

__global__ void sobel(Frame in, Frame out) {
  const int x = thread_x(), y = thread_y();
  float across = 0, down = 0;
  for (int i = -1; i <= 1; i++) {
    const float weight = i == 0 ? 2 : 1;
    across += weight * (in.get(x + 1, y + i) - in.get(x - 1, y + i));
    down += weight * (in.get(x + i, y + 1) - in.get(x + i, y - 1));
  }
  out.set(x, y, 0, out.black(0) + sqrtf(across * across + down * down));
  for (int c = 1; c < out.components; c++) out.set(x, y, c, out.black(c));
}
