// A first CUDA kernel, as textbooks have it: one block, one thread for each element, no bounds check.
//! input-caps: application/octet-stream; audio/x-raw,format=F32LE
//! arguments: out, in, file:b.f32
//! block: 400
__global__ void add(float* sum, const float* a, const float* b) {
  const int i = threadIdx.x;
  sum[i] = a[i] + b[i];
}
