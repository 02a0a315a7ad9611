// Posts a histogram of 8-bit luma, and a focus score: the mean square of the Laplacian.
//! input-caps: video/x-raw,format={NV12,NV21,NV16,NV61,NV24,I420,YV12,Y42B,Y444,YUY2,UYVY,YVYU,GRAY8}
//! arguments: in-frame, result:histogram:u32:256, result:focus:f32:1
//! block: 32,8
#include <rscuda.h>

__global__ void measure(Frame in, unsigned* histogram, float* focus) {
  // Each of the block's 256 threads looks after one bin.
  __shared__ unsigned counts[256], squares;
  const int x = thread_x(), y = thread_y(), bin = threadIdx.y * blockDim.x + threadIdx.x;
  counts[bin] = 0;
  if (bin == 0) squares = 0;
  __syncthreads();
  if (x < in.width && y < in.height) {
    const int level = in.get(x, y);
    const int edge = in.get(x - 1, y) + in.get(x + 1, y) + in.get(x, y - 1) + in.get(x, y + 1) - 4 * level;
    atomicAdd(&counts[level & 255], 1);
    atomicAdd(&squares, edge * edge);
  }
  __syncthreads();
  if (counts[bin]) atomicAdd(&histogram[bin], counts[bin]);
  if (bin == 0) atomicAdd(focus, float(squares) / in.width / in.height);
}
