// A library that stands in front of a driver, real or not, and adds what a Jetson has: the driver's EGL
// functions, libnvbufsurface, libnvdsbufferpool and libnvbuf_utils. The suite gives it each of those names, and
// supplies the functions' bodies in tests/suite/support/jetson/. The driver behind it is libcuda-behind.so.
#include <cstdint>

using Function = uintptr_t (*)(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define SUPPLIED(name)                                                       \
  extern "C" { Function stand_in_##name; }                                   \
  extern "C" uintptr_t name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) { return stand_in_##name(a, b, c, d); }

SUPPLIED(cuDeviceGetAttribute)
SUPPLIED(cuGraphicsEGLRegisterImage)
SUPPLIED(cuGraphicsResourceGetMappedEglFrame)
SUPPLIED(cuGraphicsUnregisterResource)
SUPPLIED(NvBufSurfaceMapEglImage)
SUPPLIED(NvBufSurfaceUnMapEglImage)
SUPPLIED(gst_nvds_buffer_pool_new)
SUPPLIED(NvBufferGetSize)
SUPPLIED(ExtractFdFromNvBuffer)
SUPPLIED(NvBufferGetParams)
SUPPLIED(NvBufferCreateEx)
SUPPLIED(NvBufferDestroy)
SUPPLIED(NvEGLImageFromFd)
SUPPLIED(NvDestroyEGLImage)
