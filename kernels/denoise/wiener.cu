// The second pass: a Wiener filter that the first one's estimate steers, and the coarser scales.
#include "network.h"
#include "place.h"

// The means of eight blocks on an octagon round a block, as far as they are like its own.
struct Ring {
  // From 0 to 1, and their distances from the block's mean with those weights.
  float likeness = 0, pull = 0;

  DEVICE void visit(const Map& means, int i, int j, int ring, float own, float unit) {
    const int far = (ring + 1) * (ring + 2) / 2;
    UNROLL for (int k = 0; k < 8; k++) {
      const int across = k & 4 ? far : ring, down = k & 4 ? ring : far;
      const float apart = at(means, i + (k & 1 ? -1 - across : across), j + (k & 2 ? -1 - down : down)) - own;
      const float root = reciprocal(1 + apart * apart * (unit * (1.0f / RING_TOLERANCE)));
      likeness += root * root, pull += root * root * apart;
    }
    likeness *= 0.125f, pull *= 0.125f;
  }
};

KERNEL(wiener_blocks, 255) {
  SHARED(Quad, shared, kSharedQuads);
  const Place<2> place;
  Block block, estimate;
  place.load(p.estimate, estimate);
  place.load(p.merged, block);
  const State state = state_around(p.states, place.i, place.j), guide = place.guide(p.channel);
  const Noise& noise = p.channel.noise;
  const float unit = reciprocal(place.variance(p.channel) * state.value[0]);
  transform(p.basis, estimate);
  transform(p.basis, block);

  Network<Wiener> network;
  Feed feed = {network.inputs};
  feed.take_bands<1>(noise, unit, [&](int k) { return estimate[k]; });
  feed.take_bands<0>(noise, unit, [&](int k) { return block[k] - estimate[k]; });
  feed.take(state);
  feed.take(guide);
  Ring rings[RINGS];
  UNROLL for (int ring = 0; ring < RINGS; ring++) {
    rings[ring].visit(p.means, place.i, place.j, ring, block[0], unit * noise.whitening[0]);
    feed.take(4 * rings[ring].likeness);
    feed.take(octaves(rings[ring].pull * rings[ring].pull * (unit * noise.whitening[0])));
  }
  const Factors factors = network.run(p.biases, noise, unit);

  const float mix = min(max(0.25f * network.other(0), 0.0f), 1.0f);
  UNROLL for (int k = 1; k < 64; k++) {
    block[k] -= block[k] * reciprocal(1 + factors.of(k, estimate[k]));
    block[k] += mix * (estimate[k] - block[k]);
  }
  float pull = 0, weight = 1;
  UNROLL for (int ring = 0; ring < RINGS; ring++) {
    const float trust = power(network.other(1 + ring));
    pull += trust * rings[ring].pull, weight += trust * rings[ring].likeness;
  }
  block[0] += pull * reciprocal(weight);
  place.write(p.basis, block, shared, p.output, &p.channel.frame);
}
