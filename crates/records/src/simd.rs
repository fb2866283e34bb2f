//! Looks at 64 bytes at a time, with the widest instructions that the processor has.
//!
//! A [`Kernel`] is written once over [`Simd`], and [`run`] compiles it for each instruction set.

#![allow(unsafe_code)]

/// The bytes in a block. Masks have a bit for each, from the lowest.
pub(crate) const BLOCK: usize = 64;

/// One instruction set. Holding a value proves that the processor has it.
pub(crate) trait Simd: Copy {
    /// Where `block` holds `byte`.
    fn equal(self, block: &[u8; BLOCK], byte: u8) -> u64;

    /// The bits that have an odd number of set bits at or below them.
    #[inline(always)]
    fn parity(self, bits: u64) -> u64 {
        [1, 2, 4, 8, 16, 32].into_iter().fold(bits, |bits, shift| bits ^ bits << shift)
    }

    /// Lists `base` plus the place of each set bit. What follows them in `out` is arbitrary.
    #[inline(always)]
    fn list(self, mut bits: u64, base: u32, out: &mut [u32; BLOCK]) {
        // Eight at a time, wanted or not, so that most blocks take no branch that depends on data.
        for eight in out.as_chunks_mut::<8>().0 {
            for place in eight {
                *place = base + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
}

/// Work that is compiled for each instruction set. `run` and all that it calls must be inlined.
pub(crate) trait Kernel {
    type Output;
    fn run(self, simd: impl Simd) -> Self::Output;
}

/// Runs a kernel with the best instructions that this processor has.
#[inline]
pub(crate) fn run<K: Kernel>(kernel: K) -> K::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = x86::Avx512::detect() {
        return simd.run(kernel);
    } else if let Some(simd) = x86::Avx2::detect() {
        return simd.run(kernel);
    }
    kernel.run(Plain)
}

/// The results of a kernel under every instruction set that this processor has.
#[cfg(test)]
pub(crate) fn run_each<K: Kernel>(kernel: impl Fn() -> K) -> Vec<K::Output> {
    let results = [kernel().run(Plain)].into_iter();
    #[cfg(target_arch = "x86_64")]
    let results = results
        .chain(x86::Avx2::detect().map(|simd| simd.run(kernel())))
        .chain(x86::Avx512::detect().map(|simd| simd.run(kernel())));
    results.collect()
}

/// Whether `bytes` begin with `start`. For a name of a few bytes, it beats a call to compare them.
#[inline(always)]
pub(crate) fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    #[inline(always)]
    fn ends_agree<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    bytes.get(..start.len()).is_some_and(|bytes| match start.len() {
        4..8 => ends_agree::<4>(bytes, start),
        8..=16 => ends_agree::<8>(bytes, start),
        _ => bytes == start,
    })
}

/// Where `byte` first is, or else the length of `bytes`. It is quickest if that is near the start.
#[inline(always)]
pub(crate) fn first_of(byte: u8, bytes: &[u8]) -> usize {
    const ONES: u128 = u128::MAX / 255;
    let near = bytes.first_chunk().map_or(0, |near| {
        let differs = u128::from_le_bytes(*near) ^ (ONES * u128::from(byte));
        differs.wrapping_sub(ONES) & !differs & (ONES * 0x80)
    });
    match near {
        0 => memchr::memchr(byte, bytes).unwrap_or(bytes.len()),
        _ => near.trailing_zeros() as usize / 8,
    }
}

/// A bit for each quote, backslash and control character in a short stretch of JSON.
#[inline(always)]
pub(crate) fn string_breaks(window: &[u8; 16]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: x86-64 always has SSE2, and the unaligned load is exactly the window.
    return unsafe {
        use std::arch::x86_64::*;
        let bytes = _mm_loadu_si128(window.as_ptr().cast());
        let [quotes, backslashes] =
            [b'"', b'\\'].map(|byte| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8)));
        let controls = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
        _mm_movemask_epi8(_mm_or_si128(_mm_or_si128(quotes, backslashes), controls)) as u32
    };
    #[cfg(not(target_arch = "x86_64"))]
    window
        .iter()
        .rev()
        .fold(0, |bits, byte| bits << 1 | u32::from(matches!(byte, b'"' | b'\\' | 0..b' ')))
}

/// Ordinary arithmetic, eight bytes at a time.
#[derive(Clone, Copy)]
struct Plain;

impl Simd for Plain {
    #[inline(always)]
    fn equal(self, block: &[u8; BLOCK], byte: u8) -> u64 {
        const ONES: u64 = u64::MAX / 255;
        const LOW_BITS: u64 = ONES * 0x7f;
        block.as_chunks().0.iter().rev().fold(0, |bits, word| {
            let differs = u64::from_le_bytes(*word) ^ (ONES * u64::from(byte));
            let top_bits = !(((differs & LOW_BITS) + LOW_BITS) | differs | LOW_BITS);
            // The product gathers each byte's top bit into the highest byte.
            bits << 8 | top_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{BLOCK, Kernel, Simd};

    macro_rules! instruction_set {
        ($name:ident: $($feature:tt),+) => {
            #[derive(Clone, Copy)]
            pub struct $name(());

            impl $name {
                #[inline]
                pub fn detect() -> Option<Self> {
                    ($(is_x86_feature_detected!($feature))&&+).then_some(Self(()))
                }

                #[inline]
                pub fn run<K: Kernel>(self, kernel: K) -> K::Output {
                    $(#[target_feature(enable = $feature)])+
                    fn compiled<K: Kernel>(simd: $name, kernel: K) -> K::Output {
                        kernel.run(simd)
                    }
                    // SAFETY: only `detect` makes `self`, and it found each of these features.
                    unsafe { compiled(self, kernel) }
                }
            }
        };
    }

    instruction_set!(Avx2: "avx2", "bmi1", "lzcnt", "popcnt", "pclmulqdq");
    instruction_set!(Avx512: "avx512bw", "avx512vbmi2", "bmi1", "lzcnt", "popcnt", "pclmulqdq");

    #[inline]
    #[target_feature(enable = "pclmulqdq")]
    fn parity(bits: u64) -> u64 {
        let product = _mm_clmulepi64_si128(_mm_set_epi64x(0, bits as i64), _mm_set1_epi8(-1), 0);
        _mm_cvtsi128_si64(product) as u64
    }

    impl Simd for Avx2 {
        #[inline(always)]
        fn equal(self, block: &[u8; BLOCK], byte: u8) -> u64 {
            // SAFETY: `self` proves AVX2, and both unaligned loads lie within the block.
            unsafe {
                let (halves, byte) =
                    (block.as_ptr().cast::<__m256i>(), _mm256_set1_epi8(byte as i8));
                let low = _mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256(halves), byte));
                let high = _mm256_cmpeq_epi8(_mm256_loadu_si256(halves.add(1)), byte);
                u64::from(low as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
            }
        }

        #[inline(always)]
        fn parity(self, bits: u64) -> u64 {
            // SAFETY: `self` proves PCLMULQDQ.
            unsafe { parity(bits) }
        }
    }

    static PLACES: [u8; BLOCK] = {
        let (mut places, mut place) = ([0; BLOCK], 0);
        while place < BLOCK {
            places[place] = place as u8;
            place += 1;
        }
        places
    };

    impl Simd for Avx512 {
        #[inline(always)]
        fn equal(self, block: &[u8; BLOCK], byte: u8) -> u64 {
            // SAFETY: `self` proves AVX-512BW, and the unaligned load is exactly the block.
            unsafe {
                let block = _mm512_loadu_si512(block.as_ptr().cast());
                _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8))
            }
        }

        #[inline(always)]
        fn parity(self, bits: u64) -> u64 {
            // SAFETY: `self` proves PCLMULQDQ.
            unsafe { parity(bits) }
        }

        #[inline(always)]
        fn list(self, bits: u64, base: u32, out: &mut [u32; BLOCK]) {
            // SAFETY: `self` proves AVX-512 VBMI2, the load is exactly `PLACES`, and each unaligned
            // store is exactly one of the four parts of `out`.
            unsafe {
                let places = _mm512_loadu_si512(PLACES.as_ptr().cast());
                let mut places = _mm512_maskz_compress_epi8(bits, places);
                for (sixteen, listed) in
                    out.as_chunks_mut::<16>().0.iter_mut().zip([16, 32, 48, 64])
                {
                    let wide = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(places));
                    let wide = _mm512_add_epi32(wide, _mm512_set1_epi32(base as i32));
                    _mm512_storeu_si512(sixteen.as_mut_ptr().cast(), wide);
                    if bits.count_ones() <= listed {
                        break;
                    }
                    places = _mm512_alignr_epi32::<4>(places, places);
                }
            }
        }
    }
}
