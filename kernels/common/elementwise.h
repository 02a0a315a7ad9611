// For kernels that take rows of samples one by one. LENGTH names the type of sample; interface.rs lists them.
#pragma once
#include "coding.h"

template <int Code> struct TypeOf;
template <> struct TypeOf<U8> { using Type = u8; };
template <> struct TypeOf<S8> { using Type = i8; };
template <> struct TypeOf<U16> { using Type = u16; };
template <> struct TypeOf<S16> { using Type = i16; };
template <> struct TypeOf<U32> { using Type = u32; };
template <> struct TypeOf<S32> { using Type = i32; };
template <> struct TypeOf<F32> { using Type = f32; };
template <> struct TypeOf<F64> { using Type = f64; };

using Stored = TypeOf<LENGTH % SPECIAL>::Type;

DEVICE unsigned thread_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE unsigned thread_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
