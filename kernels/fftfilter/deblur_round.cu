// Makes the next solve's pull and target from the last one's result. Built for LENGTH components.
// A thread walks down a strip that is a quad wide, and keeps the rows that it has passed in registers.
#include "deblur.h"

constexpr int kCount = LENGTH;
static_assert(prepare_round_x * QUAD == 256, "blocks divide every width");
// A quad's pull comes from the edges of its samples and the one before. Their tensors need one more gradient to each
// side, and the last gradient one more sample.
constexpr int kEdges = QUAD + 1, kGradients = kEdges + 2, kSamples = kGradients + 1;

struct Gradient {
  float x, y;
};

// Sums of the products of gradients.
struct Tensor {
  float xx, xy, yy;

  DEVICE Tensor operator+(Tensor other) const { return {xx + other.xx, xy + other.xy, yy + other.yy}; }
};

// What is left of a gradient once noise is taken out.
DEVICE Gradient edge_of(Gradient gradient, Tensor tensor, float energy) {
  const float xx = tensor.xx + energy, yy = tensor.yy + energy;
  // Rounding could take the determinant below what it is known to exceed.
  const float share = energy * reciprocal(max(xx * yy - tensor.xy * tensor.xy, energy * (xx + tensor.yy)));
  return {gradient.x - share * (yy * gradient.x - tensor.xy * gradient.y),
          gradient.y - share * (xx * gradient.y - tensor.xy * gradient.x)};
}

// What one row of a strip needs from memory. It is fetched a turn ahead, since few threads are resident to hide the wait.
struct Fetched {
  // From two samples before the quad to two after it, with the floors of the three quads that those lie in.
  float samples[kCount][kSamples], floors[kCount][3];
};

struct Strip {
  const DeblurParams& p;
  // The first columns of the quad before, its own and the next, and their cells.
  int columns[3], cells[3];

  DEVICE Strip(const DeblurParams& p, int x)
      : p(p), columns{(x ? x : p.width) - QUAD, x, x + QUAD < p.width ? x + QUAD : 0} {
    UNROLL for (int i = 0; i < 3; i++) cells[i] = cell_of(columns[i], p.scale_x);
  }

  DEVICE const DeblurCell& cell(int y, int quad) const { return p.cells[unsigned(cell_of(y, p.scale_y) * p.cells_x + cells[quad])]; }

  DEVICE Fetched fetch(int y) const {
    y += y < 0 ? p.height : y < p.height ? 0 : -p.height;
    Fetched row;
    UNROLL for (int c = 0; c < kCount; c++) {
      const auto at = [&](int x) { return p.sharp + plane_index(p, c, x, y); };
      float before[2], own[QUAD], after[2];
      load_floats(at(columns[0] + 2), before), load_floats(at(columns[1]), own), load_floats(at(columns[2]), after);
      UNROLL for (int i = 0; i < kSamples; i++) row.samples[c][i] = i < 2 ? before[i] : i < 2 + QUAD ? own[i - 2] : after[i - 2 - QUAD];
      UNROLL for (int quad = 0; quad < 3; quad++) row.floors[c][quad] = p.has_floors ? cell(y, quad).floors[c] : kNoFloor;
    }
    return row;
  }
};

// One component's quad of the planes that make the target.
struct Pursuit {
  float levels[QUAD], reblurred[QUAD], target[QUAD];

  DEVICE void fetch(const DeblurParams& p, unsigned index) {
    load_levels(p, index, levels), read_once(p.shared_plane + index, reblurred), read_once(p.target + index, target);
  }

  // The first `known` samples have an input.
  DEVICE void advance(const DeblurParams& p, int known) {
    UNROLL for (int i = 0; i < QUAD; i++) {
      const float pursued = p.relaxation * (target[i] + levels[i]) + (1 - 2 * p.relaxation) * reblurred[i];
      target[i] = i >= known ? reblurred[i] : levels[i] < p.limits.clipped_from ? pursued : max(levels[i], reblurred[i]);
    }
  }
};

// What a thread keeps of the rows that it has passed.
struct Walk {
  float upper[kCount][kSamples] = {}, last_edge_y[kCount][QUAD] = {};
  Gradient last_gradients[kCount][kEdges] = {};
  // Summed across: of the last row of gradients, and of the last two.
  Tensor last_row[kEdges] = {}, last_rows[kEdges] = {};

  // Takes a row of samples, and gives the pull of the row two above it.
  DEVICE void step(const Fetched& lower, Round round, float (&pull)[kCount][QUAD]) {
    Gradient gradients[kCount][kGradients];
    Tensor products[kGradients], tensors[kEdges];
    UNROLL for (int c = 0; c < kCount; c++) {
      float samples[kSamples];
      UNROLL for (int i = 0; i < kSamples; i++) samples[i] = max(lower.samples[c][i], lower.floors[c][(i + 2) / QUAD]);
      UNROLL for (int i = 0; i < kGradients; i++) {
        const Gradient g = gradients[c][i] = {upper[c][i + 1] - upper[c][i], samples[i] - upper[c][i]};
        const Tensor product = {g.x * g.x, g.x * g.y, g.y * g.y};
        products[i] = c ? products[i] + product : product;
      }
      UNROLL for (int i = 0; i < kSamples; i++) upper[c][i] = samples[i];
    }
    UNROLL for (int i = 0; i < kEdges; i++) {
      // Neighbours share a pair.
      const Tensor row = products[i | 1] + products[(i | 1) + 1] + products[i % 2 ? i + 2 : i];
      tensors[i] = last_rows[i] + row, last_rows[i] = last_row[i] + row, last_row[i] = row;
    }
    UNROLL for (int c = 0; c < kCount; c++) {
      Gradient edges[kEdges];
      UNROLL for (int i = 0; i < kEdges; i++) {
        edges[i] = edge_of(last_gradients[c][i], tensors[i], round.edge_energy);
        last_gradients[c][i] = gradients[c][i + 1];
      }
      UNROLL for (int i = 0; i < QUAD; i++) {
        pull[c][i] = round.weight * (edges[i].x - edges[i + 1].x + last_edge_y[c][i] - edges[i + 1].y);
        last_edge_y[c][i] = edges[i + 1].y;
      }
    }
  }
};

KERNEL(prepare_round, LENGTH == 1 ? 128 : 255) {
  const int x = (blockIdx.x * prepare_round_x + threadIdx.x) * QUAD, top = blockIdx.y * p.rows;
  const Strip strip(p, x);
  Walk walk;
  float pull[kCount][QUAD];
  UNROLL for (int y = -2; y < 2; y++) walk.step(strip.fetch(top + y), p.round, pull);

  Fetched next = strip.fetch(top + 2);
  // Two rows a turn let the walk's registers change roles, where they would otherwise be copied.
  NO_UNROLL for (int first = top; first < top + p.rows; first += 2) {
    UNROLL for (int row = 0; row < 2; row++) {
      const int y = first + row;
      Pursuit pursuits[kCount];
      UNROLL for (int c = 0; c < kCount; c++) pursuits[c].fetch(p, plane_index(p, c, x, y));
      const float is_held = strip.cell(y, 1).is_held;
      const Fetched lower = next;
      next = strip.fetch(y + 3);
      walk.step(lower, p.round, pull);
      UNROLL for (int c = 0; c < kCount; c++) {
        const unsigned index = plane_index(p, c, x, y);
        pursuits[c].advance(p, y < p.input.height && is_held == 0 ? p.input.width - x : 0);
        store_floats(p.shared_plane + index, pull[c]), store_floats(p.target + index, pursuits[c].target);
      }
    }
  }
}
