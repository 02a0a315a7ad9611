// Makes a network's input from YUV video such as NV12: scaled to fit, padded with
// grey, in planes of R, G and B, and normalised.
//! input-caps: video/x-raw,format={NV12,NV21,NV16,NV61,NV24,I420,YV12,Y42B,Y444,YUY2,UYVY,YVYU,P010_10LE,I420_10LE}
//! output-array: f32:3,640,640
//! arguments: in-frame, out, out-width, out-height, mean, deviation
//! parameters: p,mean=<0.485,0.456,0.406>,deviation=<0.229,0.224,0.225>
#include <rscuda.h>

__device__ float interpolated(const Frame& in, float x, float y, int c) {
  const int left = floorf(x), top = floorf(y);
  const float dx = x - left, dy = y - top;
  const float upper = in.get(left, top, c) * (1 - dx) + in.get(left + 1, top, c) * dx;
  const float lower = in.get(left, top + 1, c) * (1 - dx) + in.get(left + 1, top + 1, c) * dx;
  return (upper * (1 - dy) + lower * dy - in.black(c)) / in.range(c);
}

__global__ void letterbox(Frame in, float* out, int width, int height, float3 mean, float3 deviation) {
  const int x = thread_x(), y = thread_y();
  if (x >= width || y >= height) return;
  const float step = fmaxf(float(in.width) / width, float(in.height) / height);
  const float from_x = (x + 0.5f - width / 2.0f) * step + in.width / 2.0f;
  const float from_y = (y + 0.5f - height / 2.0f) * step + in.height / 2.0f;
  float luma = 114 / 255.0f, u = 0, v = 0;
  if (from_x >= 0 && from_x < in.width && from_y >= 0 && from_y < in.height) {
    luma = interpolated(in, from_x - 0.5f, from_y - 0.5f, 0);
    u = interpolated(in, from_x - 0.5f, from_y - 0.5f, 1);
    v = interpolated(in, from_x - 0.5f, from_y - 0.5f, 2);
  }
  const float red = luma + 2 * (1 - in.red_weight) * v, blue = luma + 2 * (1 - in.blue_weight) * u;
  const float green = (luma - in.red_weight * red - in.blue_weight * blue) / (1 - in.red_weight - in.blue_weight);
  const int plane = width * height, at = y * width + x;
  out[at] = (__saturatef(red) - mean.x) / deviation.x;
  out[at + plane] = (__saturatef(green) - mean.y) / deviation.y;
  out[at + 2 * plane] = (__saturatef(blue) - mean.z) / deviation.z;
}
