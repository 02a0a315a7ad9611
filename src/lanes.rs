//! Sixteen floats at once, in a form that the compiler turns into vector instructions.
//!
//! Nothing here is fused or reordered, so every processor gives the same bits.

use std::ops::{Add, AddAssign, Div, Mul, Sub};

pub const LANES: usize = 16;

/// Runs `work` with the widest vectors that this processor has. That holds for what is inlined into
/// it, so it and all that it calls must be `#[inline(always)]`.
#[inline(always)]
pub fn widest<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
        fn avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2")]
        fn avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        if is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vl") {
            // SAFETY: the processor has these, and so `avx512f` too.
            return unsafe { avx512(work) };
        }
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has it.
            return unsafe { avx2(work) };
        }
    }
    work()
}

/// For the body of a loop over [`Lanes`]. Without it the compiler may make vectors of the loop's turns
/// instead of the lanes, with gathers, which is ten times slower.
#[inline(always)]
pub fn one_turn_at_a_time() {
    std::hint::black_box(());
}

#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Lanes(pub [f32; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);

    #[inline(always)]
    pub fn all(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn each(mut value: impl FnMut(usize) -> f32) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..LANES {
            lanes.0[lane] = value(lane);
        }
        lanes
    }

    #[inline(always)]
    pub fn load(values: &[f32], first: usize) -> Self {
        Self(values[first..first + LANES].try_into().expect("the range has that length"))
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f32], first: usize) {
        values[first..first + LANES].copy_from_slice(&self.0);
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self::each(|lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] })
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        Self::each(|lane| if self.0[lane] < other.0[lane] { self.0[lane] } else { other.0[lane] })
    }

    #[inline(always)]
    pub fn clamp(self, lowest: f32, highest: f32) -> Self {
        self.max(Self::all(lowest)).min(Self::all(highest))
    }

    /// Of positive numbers, within 1e-4.
    #[inline(always)]
    pub fn log2(self) -> Self {
        let whole = Self::each(|lane| ((self.0[lane].to_bits() >> 23) as i32 - 127) as f32);
        let rest =
            Self::each(|lane| f32::from_bits(self.0[lane].to_bits() & 0x7f_ffff | 127 << 23));
        let x = rest - 1.0;
        whole
            + x * (x * (x * (x * (x * 0.043_005 - 0.187_489) + 0.409_470) - 0.706_486) + 1.441_492)
    }

    /// Within one part in 10,000, and never 0 or infinite.
    #[inline(always)]
    pub fn exp2(self) -> Self {
        // Here a float's step is 1, so the sum's low bits are the rounded exponent.
        const ROUNDER: f32 = 12_582_912.0 + 127.0;
        let exponent = self.clamp(-100.0, 100.0);
        let rounded = exponent + ROUNDER;
        let x = exponent - (rounded - ROUNDER);
        let whole = Self::each(|lane| f32::from_bits(rounded.0[lane].to_bits() << 23));
        whole * (x * (x * (x * (x * 0.009_676 + 0.055_922) + 0.240_221) + 0.693_121) + 1.0)
    }

    /// Out of line, because the compiler would otherwise narrow the code that leads up to it.
    #[inline(never)]
    pub fn sum(&self) -> f32 {
        let quad: [f32; 4] =
            std::array::from_fn(|i| (self.0[i] + self.0[i + 8]) + (self.0[i + 4] + self.0[i + 12]));
        (quad[0] + quad[2]) + (quad[1] + quad[3])
    }
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl $name for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::each(|lane| self.0[lane].$method(other.0[lane]))
            }
        }

        impl $name<f32> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(Self::all(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
