// Makes RGBA transparent where it is near a colour, and opaque from twice that distance on.
//! input-caps: video/x-raw,format={RGBA,BGRA,ARGB,ABGR}
//! parameters: p,red=0,green=255,blue=0,distance=80
#include <rscuda.h>

__global__ void chroma_key(Frame in, Frame out, Parameters p) {
  const int x = thread_x(), y = thread_y();
  const float distance = norm3df(in.get(x, y, 0) - p.red, in.get(x, y, 1) - p.green, in.get(x, y, 2) - p.blue);
  out.set(x, y, 3, in.get(x, y, 3) * __saturatef(distance / p.distance - 1));
}
