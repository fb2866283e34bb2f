//! Randomness that is addressed by index, not drawn in sequence.

use fastrand::Rng;

/// `standard` times `scale`, and at least one.
pub fn scaled(standard: u64, scale: f64) -> u64 {
    ((standard as f64 * scale).round() as u64).max(1)
}

/// An independent family of random values.
#[derive(Clone, Copy)]
pub struct Stream(u64);

impl Stream {
    /// The stream that a seed has for one purpose.
    pub fn new(seed: u64, purpose: &str) -> Self {
        purpose.bytes().fold(Self(seed), |stream, byte| stream.branch(byte.into()))
    }

    /// A stream of its own for each `index`.
    pub fn branch(self, index: u64) -> Self {
        Self(self.row(index).u64(..))
    }

    /// The generator for one row.
    pub fn row(self, index: u64) -> Rng {
        // Seeds that are close give values that are alike, so spread the index first.
        Rng::with_seed(self.0 ^ Rng::with_seed(index).u64(..))
    }
}

/// A random order of `0..size` that takes no memory.
pub struct Shuffle {
    size: u64,
    bits: u32,
    keys: [u64; 3],
}

impl Shuffle {
    pub fn new(stream: Stream, size: u64) -> Self {
        let mut random = stream.row(size);
        let bits = size.next_power_of_two().trailing_zeros().max(2);
        Self { size, bits, keys: [(); 3].map(|()| random.u64(..)) }
    }

    /// The value at `index`, which must be below the size.
    pub fn at(&self, index: u64) -> u64 {
        assert!(index < self.size, "the scale is too large for this workload");
        let mask = (1 << self.bits) - 1;
        let mut value = index;
        // Each step is one-to-one on `bits` bits, so repeating it leads back into range.
        loop {
            for key in self.keys {
                value = value.wrapping_add(key >> 32).wrapping_mul(key | 1) & mask;
                value ^= value >> (self.bits / 2);
            }
            if value < self.size {
                return value;
            }
        }
    }
}

/// One of `items`, each as likely as the others.
pub fn any<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// An index below `count`; the first few are by far the most likely.
pub fn skewed(random: &mut Rng, count: usize) -> usize {
    (random.f64().powi(2) * count as f64) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shuffle_gives_every_value_once() {
        for size in [1, 2, 3, 1000, 4096] {
            let shuffle = Shuffle::new(Stream::new(1, "test"), size);
            let mut values: Vec<_> = (0..size).map(|index| shuffle.at(index)).collect();
            assert!(size < 1000 || !values.is_sorted());
            values.sort_unstable();
            assert!(values.into_iter().eq(0..size));
        }
    }
}
