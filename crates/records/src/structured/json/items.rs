//! Finds an array's items 64 bytes at a time, without reading what is inside them.

use xxhash_rust::xxh3::xxh3_64;

use crate::simd::{self, BLOCK, Kernel, Simd};

/// A fingerprint that is equal for arrays whose items, as they are written, differ only in order.
/// `None` if `text` is no array, or has an escape.
pub fn json_items_fingerprint(text: &[u8]) -> Option<u64> {
    let [b'[', items @ .., b']'] = text else { return None };
    simd::run(Items(items))
}

struct Items<'a>(&'a [u8]);

impl Kernel for Items<'_> {
    type Output = Option<u64>;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> Option<u64> {
        let (mut sum, mut start, mut depth, mut inside) = (0_u64, 0, 0_i32, 0);
        for (at, bytes) in (0..).step_by(BLOCK).zip(self.0.chunks(BLOCK)) {
            let mut block = [0; BLOCK];
            block[..bytes.len()].copy_from_slice(bytes);
            if simd.equal(&block, b'\\') != 0 {
                return None;
            }
            let strings = simd.parity(simd.equal(&block, b'"')) ^ inside;
            inside = 0_u64.wrapping_sub(strings >> 63);
            let opens = (simd.equal(&block, b'{') | simd.equal(&block, b'[')) & !strings;
            let closes = (simd.equal(&block, b'}') | simd.equal(&block, b']')) & !strings;
            let depth_before = |bits: u64| {
                depth + (opens & bits).count_ones() as i32 - (closes & bits).count_ones() as i32
            };
            let mut commas = simd.equal(&block, b',') & !strings;
            while commas != 0 {
                if depth_before(commas ^ (commas - 1)) == 0 {
                    let end = at + commas.trailing_zeros() as usize;
                    sum = sum.wrapping_add(xxh3_64(&self.0[start..end]));
                    start = end + 1;
                }
                commas &= commas - 1;
            }
            depth = depth_before(u64::MAX);
        }
        Some(sum.wrapping_add(xxh3_64(&self.0[start..])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_outermost_items_may_move() {
        let long = format!(r#""{}a,b]""#, "x".repeat(70));
        let fingerprint =
            |items: &[&str]| simd::run_each(|| Items(items.join(",").leak().as_bytes()));
        let [a, b] = [r#"{"a":[1,2],"b":3}"#, r#"{"a":[2,1],"b":3}"#];
        assert_eq!(fingerprint(&[a, &long, "1"]), fingerprint(&["1", a, &long]));
        assert_ne!(fingerprint(&[a, &long]), fingerprint(&[b, &long]));
        assert_ne!(fingerprint(&[r#""a,b,c,d""#]), fingerprint(&[r#""a,c,b,d""#]));
        assert_ne!(fingerprint(&["1", "1", "2"]), fingerprint(&["1", "2", "2"]));
    }
}
