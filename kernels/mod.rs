//! What Rust and the CUDA C++ beside this file must agree on, written once.
//!
//! Each folder has an `interface.rs`. Its [`shared!`] constants and structs are compiled as Rust,
//! and the build writes the same ones to a C++ header, `<FOLDER_interface.h>`. Its [`kernels!`]
//! list names each kernel's struct and block, which `KERNEL(...)` in platform.h then declares it
//! with. So none of these can change on one side alone.
//!
//! The build scripts compile this module too, so it uses nothing but `std`.

use std::marker::PhantomData;

/// Declares `#[repr(C)]` structs for both languages, and gives C++ the constants named after `use`.
macro_rules! shared {
    (
        use {$($const:ident),*};
        $($(#[$doc:meta])* struct $name:ident $(<$generic:ident>)? {
            $($(#[$field_doc:meta])* $field:ident: $type:ty,)*
        })*
    ) => {
        $(
            $(#[$doc])*
            #[repr(C)]
            #[derive(Clone, Copy, Debug, PartialEq)]
            pub struct $name $(<$generic>)? {
                $($(#[$field_doc])* pub $field: $type,)*
            }

            // SAFETY: every field is `Plain`, as the bounds check.
            unsafe impl $(<$generic: Copy>)? super::Plain for $name $(<$generic>)?
                where $($type: super::Plain,)* {}
        )*
        pub const SHARED: super::Shared = super::Shared {
            constants: &[$((stringify!($const), $const)),*],
            structs: &[$(super::Struct {
                name: stringify!($name),
                generic: concat!($(stringify!($generic))?),
                fields: &[$((stringify!($field), stringify!($type))),*],
            }),*],
        };
    };
}

/// Declares a function for each kernel, to launch it by, and lists their files as `SOURCES`.
///
/// `"file" for length in LENGTHS` builds the file once for each length, with `LENGTH` defined. A function
/// of the length that follows, after a comma, becomes a constant with its name in capitals. Where
/// `on_tensor_cores` gives 1, that build is for compute capability 8.0.
macro_rules! kernels {
    ($($file:literal $(for $length:ident in $lengths:path $(, $derived:ident)?)? { $($entries:tt)* })*) => {
        $(kernels!(@functions $file ($($length)?) $($entries)*);)*
        pub const SOURCES: &[super::Source] =
            &[$(kernels!(@source $file ($($length $lengths $(, $derived)?)?) $($entries)*)),*];
    };
    (@functions $file:literal () $($name:ident($params:ty) in $block:expr;)*) => {$(
        pub fn $name() -> super::Kernel<$params> {
            super::Kernel::new($file, 0, stringify!($name), $block)
        }
    )*};
    (@functions $file:literal ($length:ident) $($name:ident($params:ty) in $block:expr;)*) => {$(
        pub fn $name($length: usize) -> super::Kernel<$params> {
            super::Kernel::new($file, $length, stringify!($name), $block)
        }
    )*};
    (@source $file:literal () $($entries:tt)*) => {
        kernels!(@source $file (_length super::NO_LENGTHS) $($entries)*)
    };
    (@source $file:literal ($length:ident $lengths:path $(, $derived:ident)?) $($name:ident($params:ty) in $block:expr;)*) => {
        super::Source {
            file: $file,
            lengths: $lengths,
            derived: &[$((stringify!($derived), $derived))?],
            entries: |$length| vec![$((stringify!($name), stringify!($params), $block)),*],
        }
    };
}

#[path = "add/interface.rs"]
pub mod add;
#[path = "combine/interface.rs"]
pub mod combine;
#[path = "common/interface.rs"]
pub mod common;
#[path = "denoise/interface.rs"]
pub mod denoise;
#[path = "fft/interface.rs"]
pub mod fft;
#[path = "fftfilter/interface.rs"]
pub mod fftfilter;
#[path = "kernel/interface.rs"]
pub mod kernel;

/// Each folder's name and declarations.
pub const FOLDERS: &[(&str, Shared, &[Source])] = &[
    ("common", common::SHARED, common::SOURCES),
    ("add", add::SHARED, add::SOURCES),
    ("combine", combine::SHARED, combine::SOURCES),
    ("denoise", denoise::SHARED, denoise::SOURCES),
    ("fft", fft::SHARED, fft::SOURCES),
    ("fftfilter", fftfilter::SHARED, fftfilter::SOURCES),
    ("kernel", kernel::SHARED, kernel::SOURCES),
];

const NO_LENGTHS: &[usize] = &[0];

pub struct Shared {
    pub constants: &'static [(&'static str, usize)],
    pub structs: &'static [Struct],
}

pub struct Struct {
    pub name: &'static str,
    /// The name of its type parameter, or empty.
    pub generic: &'static str,
    /// Names, and types as Rust spells them.
    pub fields: &'static [(&'static str, &'static str)],
}

/// A kernel's name, the name of its struct, and its block.
pub type Entry = (&'static str, &'static str, [usize; 2]);

/// A constant's name, and its value for each length.
pub type Derived = (&'static str, fn(usize) -> usize);

pub struct Source {
    /// From kernels/, without `.cu`.
    pub file: &'static str,
    pub lengths: &'static [usize],
    pub derived: &'static [Derived],
    pub entries: fn(usize) -> Vec<Entry>,
}

/// Which build of which file holds a kernel, and its name there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelId {
    pub file: &'static str,
    pub length: usize,
    pub name: &'static str,
}

/// A built-in kernel that takes one `Params`.
#[derive(Clone, Copy)]
pub struct Kernel<Params> {
    pub id: KernelId,
    /// Threads across and down.
    pub block: [usize; 2],
    /// What a block gets from `dynamic_shared`.
    pub shared_bytes: usize,
    params: PhantomData<Params>,
}

impl<Params> Kernel<Params> {
    fn new(file: &'static str, length: usize, name: &'static str, block: [usize; 2]) -> Self {
        Self { id: KernelId { file, length, name }, block, shared_bytes: 0, params: PhantomData }
    }

    /// For a kernel that reads `blockDim`: a block of no more than that many threads in a row.
    pub fn with_threads(self, threads: usize) -> Self {
        Self { block: [threads.next_multiple_of(32).min(self.block[0]), 1], ..self }
    }

    pub fn with_shared(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    /// For a kernel that reads `blockDim`: a block of as many threads, which takes several rows if
    /// they are short.
    pub fn for_rows_of(self, threads: usize) -> Self {
        let total = self.block[0] * self.block[1];
        let width = threads.next_power_of_two().min(total);
        Self { block: [width, total / width], ..self }
    }
}

/// A device address that a kernel reads `T`s from.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct In<T>(pub u64, PhantomData<T>);

/// A device address that a kernel may write `T`s to.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Out<T>(pub u64, PhantomData<T>);

impl<T> From<u64> for In<T> {
    fn from(address: u64) -> Self {
        Self(address, PhantomData)
    }
}

impl<T> From<u64> for Out<T> {
    fn from(address: u64) -> Self {
        Self(address, PhantomData)
    }
}

/// Data that can be copied to the device and back.
///
/// # Safety
///
/// Any bits must be a valid value.
pub unsafe trait Plain: Copy {
    /// For a place that a kernel does not read, or in which null stands for none.
    fn zeroed() -> Self {
        // SAFETY: any bits are a value.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain_numbers {
    ($($number:ty)*) => {$(
        // SAFETY: any bits are a number.
        unsafe impl Plain for $number {}
    )*};
}
plain_numbers!(u8 u16 i16 u32 i32 u64 f32 f64);
// SAFETY: it is a number, which the host never follows.
unsafe impl<T: Copy> Plain for In<T> {}
// SAFETY: as above.
unsafe impl<T: Copy> Plain for Out<T> {}
// SAFETY: an array adds nothing to its items.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}
