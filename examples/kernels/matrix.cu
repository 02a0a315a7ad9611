// Multiplies each buffer, as rows of n floats, by a fixed n x n matrix.
//! input-caps: application/octet-stream; audio/x-raw,format=F32LE
//! arguments: out, in, file:matrix.f32, count, n
//! parameters: p,n=64
__global__ void times_matrix(float* product, const float* rows, const float* matrix, int count, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count / n * n) return;
  const float* row = rows + i / n * n;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += row[k] * matrix[k * n + i % n];
  product[i] = sum;
}
