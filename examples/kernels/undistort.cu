// Takes a lens's distortion out, as OpenCV's undistort does. `distortion` is k1, k2, p1, p2 and perhaps k3 to k6.
// Without `fx`, the focal length is the frame's width. `fy` follows `fx`, and `cx` and `cy` are the middle.
//! input-caps: video/x-raw
//! arguments: in-frame, out-frame, fx, fy, cx, cy
//! parameters: p,fx=0,fy=0,cx=-1,cy=-1,distortion=<0,0,0,0>
//! block: 32,8
//! grid: width/32,height/32
//! writes-all: true
#include <rscuda.h>

__constant__ double distortion[8];

// How far the lens moves a pixel, in 32nds.
template <class Real>
__device__ void shift(Real x, Real y, Real fx, Real fy, Real (&by)[2]) {
  const auto k = [](int index) { return Real(distortion[index]); };
  const Real u = x / fx, v = y / fy, r2 = u * u + v * v;
  const Real above = r2 * (k(0) + r2 * (k(1) + r2 * k(4))), below = r2 * (k(5) + r2 * (k(6) + r2 * k(7)));
  const Real radial = (above - below) / (1 + below);
  by[0] = 32 * fx * (u * radial + 2 * k(2) * u * v + k(3) * (r2 + 2 * u * u));
  by[1] = 32 * fy * (v * radial + 2 * k(3) * u * v + k(2) * (r2 + 2 * v * v));
}

__global__ void undistort(Frame in, Frame out, double fx, double fy, double cx, double cy) {
  const int x = thread_x();
  if (fx <= 0) fx = in.width;
  if (fy <= 0) fy = fx;
  if (cx < 0) cx = (in.width - 1) / 2.0;
  if (cy < 0) cy = (in.height - 1) / 2.0;
  for (int y = 32 * blockIdx.y + threadIdx.y; y < min(in.height, int(32 * blockIdx.y + 32)); y += 8) {
    // OpenCV rounds to a 32nd. Doubles are slow, so they decide only what floats leave in doubt.
    float by[2];
    shift<float>(x - float(cx), y - float(cy), fx, fy, by);
    if (fmaxf(fabsf(by[0] - rintf(by[0])), fabsf(by[1] - rintf(by[1]))) > 0.498f - 5e-7f * (fabsf(by[0]) + fabsf(by[1]))) {
      double exact[2];
      shift<double>(x - cx, y - cy, fx, fy, exact);
      by[0] = rint(exact[0]), by[1] = rint(exact[1]);
    }
    const float dx = fminf(fmaxf(rintf(by[0]) / 32, -1e5f), 1e5f), dy = fminf(fmaxf(rintf(by[1]) / 32, -1e5f), 1e5f);
#pragma unroll
    for (int c = 0; c < 4; c++) {
      if (out.is_written_from(x, y, c)) out.set(x, y, c, in.interpolate(x + dx, y + dy, c));
    }
  }
}
