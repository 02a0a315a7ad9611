// Makes a picture from a sensor's mosaic: black level, white balance, exposure, demosaicing, colour matrix, gamma.
// `black` is in levels. A negative one is measured from the picture, and so are `gains` and `exposure` at 0.
// For an encoder, set output-caps=video/x-raw,format=NV12.
//! input-caps: video/x-bayer
//! output-caps: video/x-raw,format=RGBA
//! function: meter; develop
//! arguments: in-frame, state:meter:f32:12, black, gains, exposure;
//! arguments: in-frame, state:meter, out-frame, gamma
//! parameters: p,black=-1,gains=<0,0,0>,exposure=0,matrix=<1,0,0,0,1,0,0,0,1>,gamma=2.2
//! block: 512; 32,8
//! grid: 1; width/64,height/64
//! options: --use_fast_math
//! writes-all: true
#include <rscuda_cameras.h>

__constant__ float matrix[9];  // row by row

struct Balance { float black, gain[3], exposure; };
struct Meter { Balance wanted, now; int frames; };

// From 2,048 squares of four pixels.
__device__ Balance measured(const Frame& in, float given_black) {
  float colours[3][4];
  for (int k = 0; k < 4; k++) {
    const int2 at = scattered(4 * threadIdx.x + k, in.width / 2, in.height / 2);
    for (int c = 0; c < 3; c++) colours[c][k] = in.get(2 * at.x, 2 * at.y, c);
  }
  const auto percentile = [&](int c, float percent) { return block_percentile(colours[c], percent, 0, in.maximum, 12); };
  const float median = percentile(1, 50), highlight = percentile(1, 98);
  // Burnt-out pixels have no colour.
  for (int k = 0; k < 4; k++) {
    if (fmaxf(colours[0][k], fmaxf(colours[1][k], colours[2][k])) < 0.98f * in.maximum) continue;
    for (int c = 0; c < 3; c++) colours[c][k] = nanf("");
  }
  float dark[3], usual[3], bright[3];
  for (int c = 0; c < 3; c++) dark[c] = percentile(c, 0.5f), usual[c] = percentile(c, 50), bright[c] = percentile(c, 95);

  // Green outgrows the weakest colour as the light grows, so black is where their lines meet. No sensor's is much over a sixteenth.
  const bool is_red = bright[0] < bright[2];
  const float weak_dark = is_red ? dark[0] : dark[2], weak_rise = (is_red ? bright[0] : bright[2]) - weak_dark;
  const float lead = fmaxf(dark[1] - weak_dark, 0) * weak_rise / fmaxf(bright[1] - dark[1] - weak_rise, 0.25f * weak_rise + 1e-3f);
  Balance found{given_black >= 0 ? given_black : fminf(fmaxf(fminf(weak_dark, dark[1]) - lead, 0), in.maximum / 15)};
  const auto share = [&](float level) { return fmaxf(level - found.black, 0) / (in.maximum - found.black) + 0.002f; };
  // The median becomes middle grey, unless that would burn the highlights out.
  found.exposure = fminf(fmaxf(fminf(0.18f / share(median), 1 / share(highlight)), 1), 16);
  // Between taking the usual colour for grey and taking the brightest for white.
  float light[3];
  for (int c = 0; c < 3; c++) light[c] = sqrtf(share(usual[c]) * share(bright[c]));
  for (int c = 0; c < 3; c++) found.gain[c] = fminf(fmaxf(light[0], fmaxf(light[1], light[2])) / light[c], 4);
  return found;
}

// Measures every eighth frame, and eases towards that so that the picture does not pump.
__global__ void __launch_bounds__(512) meter(Frame in, Meter* meter, float black, float3 gains, float exposure) {
  Meter own = *meter;
  if (own.frames % 8 == 0) own.wanted = measured(in, black);
  const auto ease = [&](float& now, float wanted, float given, bool is_given) {
    now = is_given ? given : own.frames == 0 ? wanted : now + 0.08f * (wanted - now);
  };
  const float given[3] = {gains.x, gains.y, gains.z};
  ease(own.now.black, own.wanted.black, black, black >= 0);
  for (int c = 0; c < 3; c++) ease(own.now.gain[c], own.wanted.gain[c], given[c], gains.x + gains.y + gains.z > 0);
  ease(own.now.exposure, fmaxf(own.wanted.exposure / fmaxf(own.now.gain[1], 0.1f), 1), exposure, exposure > 0);
  own.frames = own.frames % 8 + 1;
  __syncthreads();
  if (threadIdx.x == 0) *meter = own;
}

// A block does 32 x 32 squares, and reads two more all round.
constexpr int kAcross = 36, kSquares = kAcross * kAcross;

__global__ void __launch_bounds__(256, 4) develop(Frame in, const Meter* meter, Frame out, float gamma) {
  // Red, the green beside it, the green below it, and blue. Then green less red, and green less blue.
  __shared__ float sites[4][kSquares], differences[2][kSquares];
  const int thread = threadIdx.y * 32 + threadIdx.x, red_x = in.red_x(), red_y = in.red_y();
  const Balance balance = meter->now;
  const float scale = balance.exposure / (in.maximum - balance.black);
  for (unsigned square = thread; square < kSquares; square += 256) {
    float levels[2][2];
    in.get_square(64 * blockIdx.x + 2 * (square % kAcross) - 4, 64 * blockIdx.y + 2 * (square / kAcross) - 4, levels);
    flip_square(levels, red_x, red_y);
    for (int k = 0; k < 4; k++) sites[k][square] = (levels[k / 2][k % 2] - balance.black) * (scale * balance.gain[(k + 1) / 2]);
  }
  __syncthreads();

  // Every order is a mirror image of RGGB. So x and y count pixels from a square's red, towards its blue.
  const int right = 1 - 2 * red_x, down = (1 - 2 * red_y) * kAcross;
  for (int square = thread + kAcross + 1; square < kSquares - kAcross - 1; square += 256) {
    const auto at = [&](int x, int y) { return sites[2 * (y & 1) + (x & 1)][square + (x >> 1) * right + (y >> 1) * down]; };
    // Hamilton and Adams's estimates across and down, each weighted by how rough the other way is.
    for (int k = 0; k < 2; k++) {
      float difference[2], roughness[2];
      for (int y = 0; y < 2; y++) {
        const auto step = [&](int n) { return at(k + n * (1 - y), k + n * y); };
        const float curve = 2 * step(0) - step(-2) - step(2);
        difference[y] = 0.5f * (step(-1) + step(1)) + 0.25f * curve - step(0);
        roughness[y] = fabsf(step(-1) - step(1)) + fabsf(curve) + 0.004f;
      }
      differences[k][square] = __fdividef(difference[0] * roughness[1] + difference[1] * roughness[0], roughness[0] + roughness[1]);
    }
  }
  __syncthreads();

  for (int row = threadIdx.y; row < 32; row += 8) {
    const int square = (row + 2) * kAcross + threadIdx.x + 2;
    float3 pixels[2][2];
    for (int k = 0; k < 4; k++) {
      const int x = k % 2, y = k / 2;
      // The mean of the one, two or four nearest.
      const auto difference = [&](int blue) {
        const float* own = &differences[blue][square];
        const auto in_row = [&](const float* first) { return x == blue ? *first : 0.5f * (*first + first[(x - blue) * right]); };
        return y == blue ? in_row(own) : 0.5f * (in_row(own) + in_row(own + (y - blue) * down));
      };
      const float green = sites[k][square] + (x == y ? difference(x) : 0);
      const float r = __saturatef(green - difference(0)), g = __saturatef(green), b = __saturatef(green - difference(1));
      const auto shown = [&](const float* weights) {
        return __powf(__saturatef(weights[0] * r + weights[1] * g + weights[2] * b), 1 / gamma);
      };
      pixels[y][x] = {shown(matrix), shown(matrix + 3), shown(matrix + 6)};
    }
    flip_square(pixels, red_x, red_y);
    out.set_square(64 * blockIdx.x + 2 * threadIdx.x, 64 * blockIdx.y + 2 * row, pixels);
  }
}
