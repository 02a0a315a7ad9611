// Adds two arrays of any length, with one thread for each element.
//! input-caps: application/octet-stream; audio/x-raw,format=F32LE
//! arguments: in, file:b.f32, out, count
__global__ void sum(const float* a, const float* b, float* c, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}
