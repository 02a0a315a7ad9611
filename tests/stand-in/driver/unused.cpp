// GStreamer's CUDA library and NVRTC expect these to exist. No test needs them to work.
#include "driver.h"

#define UNUSED(name) \
  API name() { return kNotSupported; }

UNUSED(cuCtxDisablePeerAccess) UNUSED(cuCtxEnablePeerAccess) UNUSED(cuCtxGetLimit)
UNUSED(cuCtxSetLimit) UNUSED(cuDeviceCanAccessPeer) UNUSED(cuDeviceGetUuid)
UNUSED(cuEventSynchronize) UNUSED(cuGLGetDevices) UNUSED(cuGLGetDevices_v2) UNUSED(cuGraphicsEGLRegisterImage)
UNUSED(cuGraphicsGLRegisterBuffer) UNUSED(cuGraphicsGLRegisterImage) UNUSED(cuGraphicsMapResources)
UNUSED(cuGraphicsResourceGetMappedEglFrame) UNUSED(cuGraphicsResourceGetMappedPointer_v2)
UNUSED(cuGraphicsResourceSetMapFlags_v2) UNUSED(cuGraphicsSubResourceGetMappedArray)
UNUSED(cuGraphicsUnmapResources) UNUSED(cuGraphicsUnregisterResource) UNUSED(cuIpcCloseMemHandle)
UNUSED(cuIpcGetEventHandle) UNUSED(cuIpcGetMemHandle) UNUSED(cuIpcOpenEventHandle)
UNUSED(cuIpcOpenMemHandle) UNUSED(cuMemcpyDtoD_v2) UNUSED(cuMemcpyDtoH_v2) UNUSED(cuMemcpyHtoD_v2)
UNUSED(cuMemsetD2D16Async) UNUSED(cuMemsetD2D16_v2) UNUSED(cuMemsetD2D32Async)
UNUSED(cuMemsetD2D32_v2) UNUSED(cuMemsetD2D8Async) UNUSED(cuMemsetD2D8_v2)
UNUSED(cuModuleLoadData)
UNUSED(cuGetExportTable)
