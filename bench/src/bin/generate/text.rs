//! Builds rows several times faster than `write!` does.

use fastrand::Rng;

/// Text under construction.
#[derive(Default)]
pub struct Text(Vec<u8>);

impl Text {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn put(&mut self, text: &str) -> &mut Self {
        self.0.extend_from_slice(text.as_bytes());
        self
    }

    pub fn number(&mut self, value: u64) -> &mut Self {
        self.put(itoa::Buffer::new().format(value))
    }

    /// `value` with zeros before it, up to `width` digits.
    pub fn padded(&mut self, value: u64, width: u32) -> &mut Self {
        self.put(&itoa::Buffer::new().format(10_u64.pow(width) + value)[1..])
    }

    /// `value` with a decimal point before its last `places` digits.
    pub fn decimal(&mut self, value: u64, places: u32) -> &mut Self {
        let unit = 10_u64.pow(places);
        self.number(value / unit).put(".").padded(value % unit, places)
    }

    /// `length` random hexadecimal digits, at most 16.
    pub fn token(&mut self, random: &mut Rng, length: u32) -> &mut Self {
        let bits = random.u64(..);
        self.0.extend(
            (0..length).map(|place| b"0123456789abcdef"[(bits >> (4 * place)) as usize & 15]),
        );
        self
    }

    /// The `day`th day from the start of `year`, in a calendar whose months all have 28 days.
    pub fn date(&mut self, year: u64, day: u64) -> &mut Self {
        self.number(year + day / 336)
            .put("-")
            .padded(day / 28 % 12 + 1, 2)
            .put("-")
            .padded(day % 28 + 1, 2)
    }

    /// The time of day, `seconds` after some midnight.
    pub fn clock(&mut self, seconds: u64) -> &mut Self {
        self.padded(seconds / 3600 % 24, 2)
            .put(":")
            .padded(seconds / 60 % 60, 2)
            .put(":")
            .padded(seconds % 60, 2)
    }

    /// The `index`th of 13,824 invented names.
    pub fn name(&mut self, index: usize) -> &mut Self {
        const FIRST: [&str; 24] = [
            "Wan", "Ka", "O", "Mu", "Nje", "Ki", "Che", "A", "Ma", "Nya", "Ga", "Mwa", "Ko", "Ba",
            "Ndu", "Si", "Ru", "Ji", "Lu", "Te", "Ha", "Fa", "Za", "Du",
        ];
        const LATER: [&str; 24] = [
            "ji", "ma", "ri", "ku", "no", "ti", "ngi", "ru", "ki", "la", "mbo", "u", "ra", "the",
            "cho", "si", "nde", "we", "go", "bu", "ni", "to", "sha", "ya",
        ];
        self.put(FIRST[index % 24]).put(LATER[index / 24 % 24]).put(LATER[index / 576 % 24])
    }
}
