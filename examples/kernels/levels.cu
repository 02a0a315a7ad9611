// Stretches grey of any depth, as from a thermal camera, to 8 bits. The percentiles `low` and `high` become black
// and white. Something far hotter than the rest gets the top third of the greys, and leaves the others to the scene.
// For an encoder, set output-caps=video/x-raw,format=NV12.
//! input-caps: video/x-raw,format={GRAY16_LE,GRAY16_BE,GRAY8}
//! output-caps: video/x-raw,format=GRAY8
//! function: follow; stretch
//! arguments: in-frame, state:scene:f32:8200, low, high;
//! arguments: in-frame, state:scene, out-frame
//! parameters: p,low=1,high=99
//! block: 512; 32,8
//! grid: 1; width/64,height/16
//! options: --use_fast_math
//! writes-all: true
#include <rscuda_cameras.h>

constexpr int kEach = 16;

struct Scene {
  // The level that is black, and how far above it are the knee and white.
  float black, knee, white;
  float samples[kEach][512];
};

__global__ void __launch_bounds__(512) follow(Frame in, Scene* scene, float low, float high) {
  float samples[kEach], changes[kEach];
  for (int k = 0; k < kEach; k++) {
    const int number = 512 * k + threadIdx.x;
    const int2 at = scattered(number, in.width, in.height);
    // A fraction of a level keeps the percentiles from jumping by whole ones.
    const float level = in.get(at.x, at.y), fraction = (number * 40503 % 65536 + 0.5f) / 65536 - 0.5f;
    samples[k] = level + fraction;
    changes[k] = samples[k] - scene->samples[k][threadIdx.x];
    scene->samples[k][threadIdx.x] = level;
  }
  const auto percentile = [&](float percent) { return block_percentile(samples, percent, -1, in.maximum + 1, 21); };
  // A scene with no contrast is not stretched until its noise fills the range.
  const float black = percentile(low), white = fmaxf(percentile(high) - black, 8);
  // The knee is where white would be without whatever lies far above the bulk of the scene.
  const float lower = percentile(low + 0.3f * (high - low)), upper = percentile(low + 0.7f * (high - low));
  for (float& sample : samples) sample = sample > upper + 3 * (upper - lower) + 1 ? nanf("") : sample;
  const float knee = fmaxf(percentile(high) - black, 8);
  const float drift = block_percentile(changes, 50, -in.maximum - 1, in.maximum + 1, 23);
  if (threadIdx.x > 0) return;

  // What happens to most pixels at once, such as a drift or a recalibration, is followed at once. The rest takes about 20 frames.
  // A scene with far more contrast than the last, as when a shutter opens, starts afresh.
  const bool goes_on = knee < 8 * scene->knee;
  const auto eased = [&](float now, float wanted) { return goes_on ? now * powf(wanted / now, 0.05f) : wanted; };
  const float moved = scene->black + drift;
  scene->black = goes_on ? moved + 0.05f * fmaxf(black - moved, -2 * scene->knee) : black;
  scene->knee = eased(scene->knee, knee);
  scene->white = eased(scene->white, white);
}

__global__ void stretch(Frame in, const Scene* scene, Frame out) {
  const float black = scene->black, knee = scene->knee, white = scene->white;
  const float at_knee = fmaxf(knee / white, 0.67f), below = at_knee / knee, above = (1 - at_knee) / fmaxf(white - knee, 1e-3f);
  const int x = 2 * thread_x(), y = 2 * thread_y();
  float levels[2][2];
  in.get_square(x, y, levels);
  float3 greys[2][2];
  for (int k = 0; k < 4; k++) {
    const float level = levels[k / 2][k % 2] - black;
    const float grey = __saturatef(level <= knee ? level * below : at_knee + (level - knee) * above);
    greys[k / 2][k % 2] = {grey, grey, grey};
    if (out.components == 1) out.set_sample(x + k % 2, y + k / 2, out.maximum * grey);
  }
  if (out.components > 1) out.set_square(x, y, greys);
}
