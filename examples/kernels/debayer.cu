// Bilinear demosaicing of 8-bit Bayer. For a real camera, use develop.cu.
//! input-caps: video/x-bayer,format={rggb,bggr,grbg,gbrg}
//! output-caps: video/x-raw,format=RGB
//! arguments: in, out, width, height, red-x, red-y
__device__ int mirrored(int at, int length) { return at < 0 ? 1 : at < length ? at : length - 2; }

__global__ void debayer(const unsigned char* in, uchar3* out, int width, int height, int red_x, int red_y) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const auto at = [&](int dx, int dy) { return in[mirrored(y + dy, height) * width + mirrored(x + dx, width)]; };
  const unsigned char own = at(0, 0), across = (at(-1, 0) + at(1, 0) + 1) / 2, down = (at(0, -1) + at(0, 1) + 1) / 2;
  const unsigned char sides = (at(-1, 0) + at(1, 0) + at(0, -1) + at(0, 1) + 2) / 4;
  const unsigned char corners = (at(-1, -1) + at(1, -1) + at(-1, 1) + at(1, 1) + 2) / 4;
  const uchar3 by_site[] = {{own, sides, corners}, {across, own, down}, {down, own, across}, {corners, sides, own}};
  out[y * width + x] = by_site[(y + red_y) % 2 * 2 + (x + red_x) % 2];
}
