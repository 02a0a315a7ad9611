// The types that the generated *_interface.h headers use, under their Rust names.
#pragma once

using u8 = unsigned char;
using i8 = signed char;
using u16 = unsigned short;
using i16 = short;
using u32 = unsigned;
using i32 = int;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

template <class T>
using In = Global<const T>;
template <class T>
using Out = Global<T>;
