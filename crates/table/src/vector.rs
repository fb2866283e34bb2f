//! The processor's own instructions, each beside a plain twin.

#![allow(unsafe_code)]

/// How many lines of a block are compared at once.
pub const WINDOW: usize = 32;

/// Asks for the cache line that holds `bytes[at]`, which need not exist.
#[inline(always)]
pub fn prefetch(bytes: &[u8], at: usize) {
    prefetch_address(bytes.as_ptr().wrapping_add(at));
}

#[inline(always)]
fn prefetch_address(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, whatever the address, and x86-64 always has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Asks for the cache lines that hold a value.
#[inline(always)]
pub fn prefetch_value<T>(value: &T) {
    let address = std::ptr::from_ref(value).cast::<u8>();
    (0..size_of::<T>())
        .step_by(64)
        .chain((size_of::<T>() > 16).then(|| size_of::<T>() - 1))
        .for_each(|at| prefetch_address(address.wrapping_add(at)));
}

/// Runs `work`, and all that is inlined into it, with the best instructions that this processor has.
#[inline(always)]
pub fn at_full_width<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn wide<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if has!("avx2") && has!("bmi1") && has!("bmi2") && has!("popcnt") {
            // SAFETY: the processor has each feature that `wide` enables.
            return unsafe { wide(work) };
        }
    }
    work()
}

/// A bit for each of the window's little-endian lines that equals `line`.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn equal_lines(window: &[u8; WINDOW * 2], line: u16) -> u32 {
    use std::arch::x86_64::*;
    // SAFETY: x86-64 always has SSE2, and the four unaligned loads lie within the window.
    unsafe {
        let (lines, line) = (window.as_ptr().cast::<__m128i>(), _mm_set1_epi16(line as i16));
        let [a, b, c, d] = [0, 1, 2, 3].map(|at| _mm_loadu_si128(lines.add(at)));
        let low = _mm_packs_epi16(_mm_cmpeq_epi16(a, line), _mm_cmpeq_epi16(b, line));
        let high = _mm_packs_epi16(_mm_cmpeq_epi16(c, line), _mm_cmpeq_epi16(d, line));
        _mm_movemask_epi8(low) as u32 | (_mm_movemask_epi8(high) as u32) << 16
    }
}

#[cfg(not(target_arch = "x86_64"))]
pub use plain_equal_lines as equal_lines;

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
pub fn plain_equal_lines(window: &[u8; WINDOW * 2], line: u16) -> u32 {
    let lines = window.as_chunks().0.iter().rev();
    lines.fold(0, |bits, other| bits << 1 | u32::from(u16::from_le_bytes(*other) == line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_twins_agree() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let window = std::array::from_fn(|_| random.u8(..2));
            let line = u16::from_le_bytes([random.u8(..2), random.u8(..2)]);
            assert_eq!(equal_lines(&window, line), plain_equal_lines(&window, line));
        }
    }
}
